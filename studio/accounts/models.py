from typing import Any

from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models

DEFAULT_PROJECT = "default"
_FINGERPRINT = 32  # of a digest's characters go on record, so that it cannot be swapped unseen

valid_project_name = RegexValidator(
    r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}\Z",
    "a project's name has up to 64 letters, digits, dots, dashes and underscores",
)


class Role(models.TextChoices):
    INGEST = "ingest"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    OPERATOR = "operator"
    ADMIN = "admin"


PERSON_ROLES = [role.value for role in Role if role != Role.INGEST]


class Project(models.Model):
    """Every column after the name is a setting, changed only by `projects.change_settings`."""

    name = models.CharField(max_length=64, unique=True, validators=[valid_project_name])
    second_approver = models.BooleanField(
        default=False, help_text="Nobody approves their own writes."
    )
    masks_personal_data = models.BooleanField(default=False)
    retention_days = models.PositiveIntegerField(null=True, help_text="None keeps turns for good.")

    def __str__(self) -> str:
        return self.name


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_role_each")]


class Token(models.Model):
    """A program's key to one project. Only its digest is kept."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    role = models.CharField(max_length=16, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    approves_own = models.BooleanField(default=False, help_text="Writes in turns that it started.")
    by = models.CharField(max_length=200)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_actor_each")]

    @property
    def actor(self) -> str:
        """How the record names it. No person's name has a space."""
        return f"token {self.name}"

    @property
    def on_record(self) -> dict[str, Any]:
        rights = {"role": self.role, "approves_own": self.approves_own}
        return {"name": self.name, **rights, "fingerprint": self.digest[:_FINGERPRINT]}


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=16, choices=Role)
    label = models.CharField(max_length=64, help_text="Whom it is meant for.")
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()
    by = models.CharField(max_length=200)

    @property
    def on_record(self) -> dict[str, Any]:
        terms = {"role": self.role, "label": self.label, "expires": self.expires.isoformat()}
        return {"invitation": self.id, **terms, "fingerprint": self.digest[:_FINGERPRINT]}


class SignInLink(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()


class PasswordLink(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()


class Cached(models.Model):
    """The table of Django's database cache, in which allauth counts attempts to sign in."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)
