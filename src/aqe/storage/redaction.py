"""Taking keys, tokens and passwords out of text. The column types apply this to everything that is written."""

import functools
import re
from typing import Any

REDACTED = "[REDACTED]"

_SECRET_WORD = (
    r"(?:passw(?:or)?d|passphrase|(?<=_)pass|(?<=_)pwd|secret|token|credentials?"
    r"|(?:api|access|account|secret|private|signing|encryption|license|master|auth)[ _-]?key(?:_base)?)"
)
_SECRET_NAME = re.compile(rf"(?:{_SECRET_WORD}|authorization|cookie)$", re.IGNORECASE)

# Every repeat below is bounded or cannot be entered twice, so the time is linear in the text.
_ISSUED = re.compile(
    r"""-----BEGIN[A-Z0-9 ]{0,30}PRIVATE\ KEY[A-Z ]{0,8}-----(?s:.*?)(?:-----END[A-Z0-9 ]{0,50}-----|\Z)
    | (?:(?<![A-Za-z0-9])|(?<=\\n))(?:
        (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b                    # AWS
      | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,}          # GitHub
      | gl(?:pat|rt|dt|ptt)-[\w-]{16,}                           # GitLab
      | sk-(?:ant|proj|or|svcacct|admin|live|test)-[\w-]{12,}    # Anthropic, OpenAI, OpenRouter
      | sk-[A-Za-z0-9]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{10,} | whsec_\w{20,}     # Stripe
      | xox[a-z]-[\w-]{10,} | xapp-\d-[\w-]{10,}                 # Slack
      | AIza[\w-]{30,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}    # Google
      | (?:npm|hf|gsk|shpat|dop_v1)_[A-Za-z0-9]{30,}
      | pypi-AgE[\w-]{30,} | dckr_pat_[\w-]{20,} | hvs\.[\w-]{20,}
      | SG\.[\w-]{16,64}\.[\w-]{16,}                             # SendGrid
      | (?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*               # JSON Web Token
    )""",
    re.VERBOSE,
)
# These keep what stands before the secret, which tells a reader what was there.
_PLACED = re.compile(
    r"""(?P<url>://[^\s:/@]{0,200}:)(?!\d{1,5}[/?\#])(?!\$\{?[A-Z_]+\}?@)[^\s"]{1,300}(?=@[\w\[])
    | (?P<user>://)[\w-]{20,300}(?=@)
    | (?P<header>authorization["']?\ ?[:=]\ ?["']?(?:bearer|basic|token)\ )[\w.~+/=-]{6,}
    | (?P<bearer>\bbearer\ )(?=[\w.~+/=-]{0,40}\d)[\w.~+/=-]{16,}
    | (?P<cookie>\bcookie:\ )[\w-]{1,60}=[^\r\n"']{8,}
    | (?P<webhook>hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]{16,}
    | (?P<signature>[?&](?:sig|signature|x-amz-signature|key)=)[\w%.~+/=-]{16,}
    | (?P<curl>\bcurl\ [^\n]{0,200}?(?<=\ )(?:-u|--user)[ =]["']?[^\s:]{1,100}:)[^\s"'$]+
    | (?P<mysql>\bmysql\w{0,8}\ [^\n]{0,200}?(?<=\ )-p)[^\s$]+""",
    re.VERBOSE | re.IGNORECASE,
)
_ASSIGNED = re.compile(
    rf"""(?P<name>{_SECRET_WORD})(?:\\?["'])?(?P<sign>[ \t]{{0,8}}(?::=|=>|=(?!=)|:(?!:))[ \t]{{0,8}}|[ ]is[ ]|[ ])
    (?:\\?(?P<quote>["'])(?P<quoted>[^\n]{{1,300}}?)\\?(?P=quote)|(?P<bare>[^\s"'`,;&<>(){{}}\[\]\\]++)(?![(\[]))""",
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCE = re.compile(r"[$%<{*].*|[A-Za-z_]+(?:\.[A-Za-z_]+)+|(?i:none|null|nil|undefined|true|false|str|string)")
_LONGEST_HARMLESS, _LONGEST_CACHED = 100, 4000
_HINTS = re.compile(r"pass|pwd|secret|token|key|credential")
_PLACES = re.compile(r"://|bearer|authorization|cookie|hooks|[?&](?:sig|key|x-amz)|curl |mysql")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def redact(text: str) -> str:
    """Return `text` without secrets, and without the characters that a database refuses. Applying it twice is safe."""
    return _redact_short(text) if len(text) <= _LONGEST_CACHED else _redact(text)


def _redact(text: str) -> str:
    text = _UNSTORABLE.sub("\ufffd", text)
    if len(text) < 9:
        return text
    text = _ISSUED.sub(REDACTED, text)
    lowered = text.lower()
    if _PLACES.search(lowered):
        text = _PLACED.sub(lambda match: match[match.lastgroup or 0] + REDACTED, text)
    if _HINTS.search(lowered):
        text = _redact_assignments(text)
    return text


_redact_short = functools.lru_cache(1024)(_redact)  # A text passes here several times on its way into the store.


def redact_json(value: Any) -> Any:
    """Redact every string in a JSON value, and any string kept under a key such as `password`."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {
            redact_json(key): REDACTED if _is_secret_entry(key, item) else redact_json(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_json(item) for item in value]
    return value


def without_secret_entries(value: Any) -> Any:
    """For a caller's own JSON: also redact numbers, lists and objects under a secret's name.

    Columns cannot do this, since our own tallies are keyed by names such as `test_token`.
    """
    if isinstance(value, list | tuple):
        return [without_secret_entries(item) for item in value]
    if not isinstance(value, dict):
        return value
    named = (key for key, item in value.items() if item and item is not True and _is_secret_entry(key, str(item)))
    return {key: without_secret_entries(item) for key, item in value.items()} | dict.fromkeys(named, REDACTED)


def _is_secret_entry(key: object, item: object) -> bool:
    return isinstance(key, str) and isinstance(item, str) and bool(item) and bool(_SECRET_NAME.search(key[-40:]))


def _redact_assignments(text: str) -> str:
    pieces, kept, position = [], 0, 0
    while match := _ASSIGNED.search(text, position):
        part = "quoted" if match["quote"] else "bare"
        if _is_secret_value(match, match[part]):
            pieces += [text[kept : match.start(part)], REDACTED]
            kept = position = match.end(part)
        else:
            # The harmless "value" may itself be the name of the next secret, as in "token password=...".
            position = match.end("name")
    return "".join([*pieces, text[kept:]])


def _is_secret_value(match: re.Match[str], value: str) -> bool:
    """Tell `token = "f3a9..."` from `token = next_token` and from "the token is expired"."""
    if not match["quote"] and len(value) > _LONGEST_HARMLESS:
        return True  # This also keeps the time linear: a long value is never read twice.
    if value == REDACTED or _REFERENCE.fullmatch(value):
        return False
    name, sign = match["name"], match["sign"]
    is_password = name.lower().startswith(("pass", "pwd"))
    looks_random = (
        len(value) >= (6 if is_password else 8)
        and any(character.isdigit() for character in value)
        and any(character.isalpha() for character in value)
        and " " not in value
    )
    if sign in (" ", " is "):
        is_option = match.string[max(0, match.start() - 1) : match.start()] == "-" and sign == " "
        long_enough = is_password or is_option or len(value) >= 16
        return "=" not in value.rstrip("=") and (
            (looks_random and long_enough) or (is_password and match.string.endswith("--", 0, match.start()))
        )
    if match["quote"]:
        return is_password or looks_random or (len(value) >= 8 and " " not in value)
    if sign == "=" and not _SECRET_NAME.search(value):
        return is_password or looks_random or (name.isupper() and len(value) >= 6)
    # `password: swordfish` at the end of a line is a setting. In "Reset password: click the link" it is prose.
    ends_line = match.string[match.end() : match.end() + 1] in ("", "\n", "\r") and len(value) >= 5
    return looks_random or (is_password and ends_line) or (value.isalpha() and len(value) >= 24)
