"""Issues, recognises and revokes API tokens, and the links of an embedded studio's owner."""

import base64
from datetime import timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from studio.accounts import members, names
from studio.accounts.digests import digest_of, new_secret
from studio.accounts.models import Project, Role, SignInLink, Token
from turns.models import Act
from turns.record.acts import Did
from turns.store import seals
from turns.store.audit import acts
from turns.store.sql import fetch

LINK_MINUTES = 15


def issue_token(
    project: Project, name: str, role: Role, approves_own: bool = False, by: str = names.STUDIO
) -> str:
    """A name that the project has used before, even for a revoked token, gets a number."""
    names.valid_token_name(name)
    secret, digest = new_secret("turnstudio_")
    with seals.writing(project.id):
        earlier = Act.objects.filter(project=project, action=Did.CREATED_TOKEN)
        name = names.numbered(name, (act.record.detail["name"] for act in earlier))
        token = project.tokens.create(
            name=name, role=Role(role).value, approves_own=approves_own, digest=digest, by=by
        )
        acts.record(project.id, by, Did.CREATED_TOKEN, **token.on_record)
    return secret


def revoke_token(token: Token, actor: str) -> None:
    with seals.writing(token.project_id):
        if not Token.objects.filter(id=token.id).delete()[0]:
            raise ValidationError("that token has just been revoked")
        acts.record(token.project_id, actor, Did.REVOKED_TOKEN, name=token.name)


def token_of(authorization: str, allow_basic: bool = False) -> Token | None:
    """Return the token in an Authorization header: a bearer token, or a Basic password."""
    scheme, _, secret = authorization.partition(" ")
    if allow_basic and scheme.lower() == "basic":
        try:
            secret = base64.b64decode(secret).decode().rpartition(":")[2]
        except ValueError:
            return None
    elif scheme.lower() != "bearer":
        return None
    return fetch.one(Token, digest=digest_of(secret.strip()))


@transaction.atomic
def issue_owner_link() -> str:
    """The path of a link that signs in the owner of an embedded studio, who has no password."""
    owner, is_new = User.objects.get_or_create(username=names.OWNER, defaults={"password": "!"})
    if is_new:
        members.set_studio_admin(owner, True, names.STUDIO)
    now, (secret, digest) = timezone.now(), new_secret()
    SignInLink.objects.filter(expires__lt=now).delete()
    expires = now + timedelta(minutes=LINK_MINUTES)
    SignInLink.objects.create(user=owner, digest=digest, expires=expires)
    return f"/sign-in/{secret}"


def redeem_link(secret: str) -> User | None:
    links = SignInLink.objects.filter(digest=digest_of(secret), expires__gt=timezone.now())
    link = links.select_related("user").first()
    # Of two requests with one link, only one deletes the row.
    return link.user if link and links.delete()[0] and link.user.is_active else None
