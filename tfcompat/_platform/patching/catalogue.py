"""The one list of all patches, from the modules that declare them by area."""

from __future__ import annotations

from typing import Union

from tfcompat._platform.patching.for_keras2 import Keras2Patch
from tfcompat._platform.patching.for_portable import PortablePatch
from tfcompat._platform.patching.for_rows import RowsPatch
from tfcompat._platform.patching.registry import Patch

AnyPatch = Union[Patch, RowsPatch, PortablePatch, Keras2Patch]
PATCHES: tuple[AnyPatch, ...] = (*Patch, *RowsPatch, *PortablePatch, *Keras2Patch)
