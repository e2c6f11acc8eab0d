"""Conversations, as `messages` or in ShareGPT's form."""

from collections.abc import Mapping

Messages = list[dict[str, str]]

_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bot": "assistant", "model": "assistant"}


def is_message(item: object) -> bool:
    return isinstance(item, Mapping) and all(isinstance(item.get(key), str) for key in ("role", "content"))


def as_messages(value: object) -> Messages | None:
    """The conversation with the usual roles, if `value` is one."""
    if not isinstance(value, list | tuple) or not all(isinstance(turn, Mapping) for turn in value):
        return None
    messages = []
    for turn in value:
        fields = {str(key).lower(): field for key, field in turn.items()}
        role, content = fields.get("role") or fields.get("from"), fields.get("content") or fields.get("value") or ""
        if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
            content = "".join(str(part.get("text") or "") for part in content)
        if not isinstance(role, str) or not isinstance(content, str):
            return None
        messages.append({"role": _ROLES.get(role.lower(), role.lower()), "content": content})
    return messages


def last_reply(messages: Messages) -> tuple[Messages, str]:
    """The turns before the assistant's last, and what it said; nothing if it never spoke."""
    spoke = [turn for turn, message in enumerate(messages) if message["role"] == "assistant"]
    return (messages[: spoke[-1]], messages[spoke[-1]]["content"]) if spoke else ([], "")
