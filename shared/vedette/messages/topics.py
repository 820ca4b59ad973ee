"""The one table of topics: every message in this package that has one."""

from importlib import import_module
from pkgutil import iter_modules

from vedette import messages
from vedette.messages.base import Message, Topic

TOPICS: dict[type[Message], Topic] = {
    kind: kind.topic
    for module in iter_modules(messages.__path__, f"{messages.__name__}.")
    if module.name != __name__
    for kind in vars(import_module(module.name)).values()
    if isinstance(kind, type) and issubclass(kind, Message) and kind.topic is not None
}
