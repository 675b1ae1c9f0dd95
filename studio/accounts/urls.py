from django.urls import path

from studio.accounts import account_views, views

urlpatterns = [
    path("sign-in/", views.SignIn.as_view(), name="account_login"),  # the name that allauth uses
    path("sign-in/<secret>", views.sign_in_by_link),
    path("sign-out/", views.sign_out, name="sign-out"),
    path("invitations/<secret>", views.invitation, name="invitation"),
    path("new-password/<secret>", views.new_password, name="new-password"),
    path("oidc/start", views.oidc_start, name="oidc-start"),
    path("oidc/callback", views.oidc_callback, name="oidc-callback"),
    path("account", account_views.account, name="account"),
    path("account/password", account_views.change_password, name="change-password"),
    path("account/connect", account_views.connect, name="connect"),
    path("account/disconnect", account_views.disconnect, name="disconnect"),
    path("projects", account_views.create_project, name="create-project"),
]
