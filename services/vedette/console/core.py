"""The console only watches, so all but one thing is in its edge, and a replay pays nothing."""

from collections.abc import Sequence

from vedette.messages.base import Message
from vedette.runtime.core import Core


class Console(Core):
    def on_message(self, now_ns: int, message: Message) -> Sequence[Message]:
        """Publishes a person's decision, which its edge hands it."""
        return (message,)
