"""Classify and normalise model names, and classify the hosts that serve them."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import urlsplit

_LOCAL_RUNTIME = re.compile(
    r"(?:^|[./_-])(?:ollama|vllm|sglang|llama[._-]?cpp|llamafile|lm[_-]?studio|local[_-]?ai|local"
    r"|gpt4all|mlx|tgi|xinference|oobabooga|docker_model_runner)(?:$|[./_-])"
)
# An Ollama tag (`:4b`, `:latest`, `:q4_0`), a weights file or a file system path.
_LOCAL_MODEL = re.compile(r":(?:latest|e?\d[\d.x]*[bm]\b|i?q\d|b?fp?16)|[.-]gguf\b|^\.{0,2}/")
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".svc")
_BEDROCK_ID = re.compile(
    r"(?:^|[/:])((?:[a-z-]{2,6}\.)?(?:ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax"
    r"|mistral|moonshot(?:ai)?|nvidia|openai|qwen|writer|xai|zai)\.[a-z][^/]*)$"
)
_ROUTING_PREFIX = re.compile(
    r"^(?:(?:anthropic|azure|bedrock|converse|gemini|google|litellm_proxy|models|openai|vertex_ai)/)+"
)
_BEDROCK_CLAUDE = re.compile(r"(?:^|[./])anthropic\.(claude-[\w-]+?)(?:-v\d+(?::\d+)?)?$")
_RELEASE_DATE = re.compile(r"[-@]20\d\d-?(?:0[1-9]|1[0-2])-?[0-3]\d$")
_NUMBERED_RELEASE = re.compile(
    r"(gpt-4|gpt-3\.5-turbo)-[01]\d{3}|(gemini-.+)-00\d|(claude-.+)-latest"
)


def get_bedrock_id(model: str) -> str | None:
    """Return the Bedrock model or inference profile id in `model`, without an ARN or a prefix."""
    match = _BEDROCK_ID.search(model[-256:].lower())
    return match[1] if match else None


@lru_cache(maxsize=1024)
def is_local_model(model: str, provider: str | None) -> bool:
    """Return whether `provider`, or the prefix or tag of `model`, indicates self-hosting."""
    name = model.lower()
    prefix, *remainder = re.split(r"[/:]", name, maxsplit=1)
    return bool(
        _LOCAL_RUNTIME.search((provider or "").lower())
        or (remainder and _LOCAL_RUNTIME.search(prefix))
        or _LOCAL_MODEL.search(name)
    )


def parse_host(address: str) -> str | None:
    """Return the host of `address`, which is a URL, `host:port` or a bare host."""
    if address.count(":") > 1 and not re.search(r"[/\[]", address):
        return address  # an IPv6 address without brackets
    try:
        return urlsplit(address if "//" in address else f"//{address}").hostname
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def is_private_host(host: str) -> bool:
    """Return whether `host` is a loopback or private address, or a name outside public DNS."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_SUFFIXES)


@lru_cache(maxsize=1024)
def get_canonical_model_name(model: str) -> str:
    """Return `model` without its routing prefix and release date, to group charts and searches.

    A failed call records the requested name and a successful one the name in the response.
    """
    name = _ROUTING_PREFIX.sub("", model)
    if match := _BEDROCK_CLAUDE.search(name):
        name = match[1]
    if match := _NUMBERED_RELEASE.fullmatch(name := _RELEASE_DATE.sub("", name)):
        name = "".join(filter(None, match.groups()))
    return name or model
