"""A tool's arguments, where the log has them as JSON, in forms that a person can read."""

import json
import re

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)(?:"(\s*:)?|\\?$)')
_ESCAPE = re.compile(r'\\([nrt"\\/])')


def gist(text: str) -> str:
    """The strings among the values. The text may be cut short, so it is not parsed."""
    values = [value for value, colon in _STRING.findall(text) if value and not colon] if text[:2] == '{"' else []
    return _ESCAPE.sub(lambda escape: " " if escape[1].isalpha() else escape[1], " · ".join(values)) or text


def indented(text: str) -> str:
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False) if text[:2] == '{"' else text
    except (ValueError, RecursionError):
        return text
