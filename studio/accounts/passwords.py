"""New passwords, and the links with which an admin helps someone who has lost theirs."""

from datetime import timedelta

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from studio.accounts.access import may_reset_password
from studio.accounts.digests import digest_of, new_secret
from studio.accounts.members import record_everywhere
from studio.accounts.models import PasswordLink
from turns.record.acts import Did

LINK_HOURS = 24
_SPENT = "that link has been used or replaced, or has expired; ask for a new one"


@transaction.atomic
def change(user: User, password: str, actor: str) -> None:
    """Ends every sign-in that the old password made."""
    user.set_password(password)
    user.save(update_fields=["password"])
    PasswordLink.objects.filter(user=user).delete()
    record_everywhere(user, actor, Did.CHANGED_PASSWORD, person=user.username)


@transaction.atomic
def issue_link(user: User, by: User) -> str:
    """Returns the link's path. The old password works until the link is used."""
    if not may_reset_password(by, user):
        raise PermissionDenied(
            "Only somebody else, who is an admin of all that they belong to, can help"
            f" {user.username} to a new password."
        )
    secret, digest = new_secret()
    expires = timezone.now() + timedelta(hours=LINK_HOURS)
    PasswordLink.objects.update_or_create(
        user=user, defaults={"by": by, "digest": digest, "expires": expires}
    )
    record_everywhere(user, by.username, Did.ISSUED_PASSWORD_LINK, person=user.username)
    return reverse("new-password", args=[secret])


def link_of(secret: str) -> PasswordLink:
    """A link is only as good as its maker's right to make it now."""
    link = PasswordLink.objects.filter(digest=digest_of(secret), expires__gt=timezone.now()).first()
    if link and may_reset_password(link.by, link.user):
        return link
    raise ValidationError(_SPENT)


@transaction.atomic
def reset(link: PasswordLink, password: str) -> None:
    if not PasswordLink.objects.filter(digest=link.digest).delete()[0]:
        raise ValidationError(_SPENT)
    hand_over(link.user, password, link.user.username)


@transaction.atomic
def hand_over(user: User, password: str, actor: str) -> None:
    """Whoever else held the account loses it, so its identity at the provider goes too."""
    disconnect_identity(user, actor)
    change(user, password, actor)


@transaction.atomic
def disconnect_identity(user: User, actor: str) -> None:
    if SocialAccount.objects.filter(user=user).delete()[0]:
        record_everywhere(user, actor, Did.DISCONNECTED_IDENTITY, person=user.username)
