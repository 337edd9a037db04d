"""Applies a chat template, and finds the answers in what it writes."""

from __future__ import annotations

import datetime
import json
import os
import re
from collections import Counter
from typing import Any

Message = dict[str, Any]
Span = tuple[int, int]

PLAIN_TEMPLATE = (
    "{% if bos_token and bos_token != eos_token %}{{ bos_token }}{% endif %}"
    "{% for message in messages %}{{ message.role | capitalize }}:"
    "{% if message.content %} {{ message.content }}{% endif %}"
    "{{ eos_token if message.role == 'assistant' else '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
# Takes an answer's place. No template changes it, and no answer begins or ends as it does.
STAND_IN = "\U000f0000answer\U000f0001"


class Unsuitable(Exception):
    """The template refuses a chat, or would lose a part of it."""


def _shared_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))


def _on_date(template: str, date: str) -> str:
    """With that in the place of today's. transformers lets no function into a template."""
    if not date:
        return template
    day = datetime.datetime.strptime(date, "%Y-%m-%d")
    return re.sub(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""", lambda call: repr(day.strftime(call[2])), template)


def _with_tools_as_text(chat: dict[str, Any]) -> dict[str, Any]:
    """The tools end the system prompt, each call is a line of its answer, and the user gives its result."""
    messages = [dict(own) for own in chat["messages"]]
    for message in messages:
        calls = [json.dumps(call["function"], ensure_ascii=False) for call in message.pop("tool_calls", ())]
        message["content"] = "\n".join(filter(None, [message["content"], *calls]))
        message["role"] = "user" if message["role"] == "tool" else message["role"]
    if "tools" in chat:
        own = messages.pop(0)["content"] + "\n\n" if messages[0]["role"] == "system" else ""
        messages.insert(
            0, {"role": "system", "content": f"{own}Tools: {json.dumps(chat['tools'], ensure_ascii=False)}"}
        )
    return chat | {"messages": messages, "tools": None}


class ChatTemplate:
    def __init__(self, tokenizer: Any, own: str, date: str) -> None:
        self.tokenizer = tokenizer
        self.is_plain = not own and not tokenizer.chat_template
        given = PLAIN_TEMPLATE if self.is_plain else own or tokenizer.chat_template
        # A model may have another for chats with tools.
        named = given if isinstance(given, dict) else {"default": given}
        self.source = "".join(named.values())
        self.templates = {name: _on_date(text, date) for name, text in named.items()}
        self.marks_answers = re.search(r"\{%-?\s*generation\s*-?%\}", self.source) is not None
        marks = sorted(tokenizer.get_added_vocab(), key=len, reverse=True)
        self.end_token = re.compile(rf"\s*({'|'.join(map(re.escape, marks)) or '$'})")
        self.adaptations: Counter[str] = Counter()  # what was done for the template's sake, and to how many chats

    def apply(self, chat: dict[str, Any]) -> tuple[str, list[Span]]:
        """The text, and where the answers that are trained on lie in it, each with what ends its turn."""
        has_tools = "tools" in chat or any("tool_calls" in own for own in chat["messages"])
        if has_tools and "tool" not in self.source:
            chat = _with_tools_as_text(chat)
            self.adaptations["knows no tools, so those and their calls are written as JSON"] += 1
        answers = [own["role"] == "assistant" and "weight" not in own for own in chat["messages"]]
        messages = [{key: value for key, value in own.items() if key != "weight"} for own in chat["messages"]]
        for message in messages:
            if message["role"] == "developer" and "developer" not in self.source:
                message["role"] = "system"
        name = "tool_use" if chat.get("tools") and "tool_use" in self.templates else "default"
        options = {
            **chat.get("chat_template_kwargs", {}),
            "tools": chat.get("tools"),
            "chat_template": self.templates.get(name),
        }
        try:
            whole = self._render(messages, options)
        except Unsuitable:
            if [own["role"] for own in messages[:2]] != ["system", "user"]:
                raise
            first = messages[1] | {"content": f"{messages[0]['content']}\n\n{messages[1]['content']}"}
            messages, answers = [first, *messages[2:]], answers[1:]
            whole = self._render(messages, options)
            self.adaptations["takes no system prompt, so that begins the user's first turn"] += 1
        if self.marks_answers and sum(answers) == sum(own["role"] == "assistant" for own in messages):
            return whole, self._marked_spans(messages, options)
        return whole, [self._span(messages, at, whole, options) for at, is_answer in enumerate(answers) if is_answer]

    def _render(self, messages: list[Message], options: dict[str, Any], *, prompts: bool = False) -> str:
        try:
            rendered = self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=prompts, **options
            )
        except Exception as error:  # a template may raise any kind
            raise Unsuitable(str(error).strip().partition("\n")[0][:200]) from None
        return str(rendered)

    def _render_part(self, messages: list[Message], options: dict[str, Any], *, prompts: bool = False) -> str | None:
        try:
            return self._render(messages, options, prompts=prompts)
        except Unsuitable:
            return None

    def _marked_spans(self, messages: list[Message], options: dict[str, Any]) -> list[Span]:
        from transformers.utils.chat_template_utils import render_jinja_template

        rendered: Any = render_jinja_template(  # its annotation says str
            [messages],
            return_assistant_tokens_mask=True,
            **self.tokenizer.special_tokens_map | options,
        )
        _, spans = rendered
        return list(spans[0])

    def _span(self, messages: list[Message], at: int, whole: str, options: dict[str, Any]) -> Span:
        """An answer is what its turn adds to the prompt for it. But some templates write a turn otherwise once another
        follows, such as without its reasoning. Then it is where the text differs from that with another answer."""
        prompt = self._render_part(messages[:at], options, prompts=True)
        so_far = whole if at + 1 == len(messages) else self._render_part(messages[: at + 1], options)
        start = len(prompt) if prompt is not None and whole.startswith(prompt) else None
        end = len(so_far) if so_far is not None and whole.startswith(so_far) else None
        if start is not None and end is not None:
            return start, end
        other = [*messages[:at], {"role": "assistant", "content": STAND_IN}]
        has_calls = bool(messages[at].get("tool_calls"))
        following = self._render_part(other + messages[at + 1 :], options)
        if following is None and has_calls:  # the result of a call must follow one
            following = self._render([*messages[:at], messages[at] | other[-1], *messages[at + 1 :]], options)
        before, is_there, after = (following or "").partition(STAND_IN)
        if not is_there:
            raise Unsuitable("it leaves an answer out")
        if start is None:
            start = _shared_start(before, whole)
        if end is None:
            end = max(start, len(whole) - _shared_start(after[::-1], whole[::-1]))
            closing = (self._render_part(other, options) or "").partition(STAND_IN)[2]
            end += self._length_of_closing(whole[end:], closing)
        return start, end

    def _length_of_closing(self, rest: str, closing: str) -> int:
        """`closing` follows the last answer of a chat. Of that, an earlier one has its end token and the spaces."""
        if rest.startswith(closing):
            return len(closing)
        own, usual = self.end_token.match(rest), self.end_token.match(closing)
        if not own or not usual:
            return _shared_start(rest, closing)
        spaces = closing[usual.end() : len(closing) - len(closing[usual.end() :].lstrip())]
        return own.end() + _shared_start(rest[own.end() :], spaces)
