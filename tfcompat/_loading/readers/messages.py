"""The fields that we read of some protocol buffers, whose classes not every release has."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

#: For each message, the number and the type of each field. A message's type makes it repeated.
_SCHEMA = {
    "Metadata": {"nodes": (1, "Described")},
    "Described": {"node_id": (2, "int32"), "metadata": (5, "string")},
    "SavedModel": {"nodes": (2, "MetaGraph")},
    "MetaGraph": {"objects": (7, "SavedObjects")},
    "SavedObjects": {"nodes": (1, "SavedObject")},
    "SavedObject": {"of_user": (4, "UserObject")},
    "UserObject": {"metadata": (3, "string")},
    "Objects": {"nodes": (1, "Object")},
    "Object": {"children": (1, "Child"), "attributes": (2, "Value"), "slots": (3, "Slot")},
    "Child": {"node_id": (1, "int32"), "name": (2, "string")},
    "Value": {"name": (1, "string"), "key": (3, "string")},
    "Slot": {"weight_id": (1, "int32"), "name": (2, "string"), "node_id": (3, "int32")},
}


@functools.lru_cache(maxsize=None)
def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="tfcompat.proto", package="tfcompat")
    for message, fields in _SCHEMA.items():
        declared = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            field = declared.field.add(name=name, number=number)
            if kind in _SCHEMA:
                field.label, field.type = field.LABEL_REPEATED, field.TYPE_MESSAGE
                field.type_name = f".tfcompat.{kind}"
            else:
                field.label, field.type = (
                    field.LABEL_OPTIONAL,
                    getattr(field, f"TYPE_{kind.upper()}"),
                )
    return message_factory.GetMessages([file])


def nodes(message: str, data: bytes) -> Any:
    """The nodes of a ``Metadata`` or an ``Objects`` message, or a ``SavedModel``'s graphs."""
    return _classes()[f"tfcompat.{message}"].FromString(data).nodes
