"""As for the commands: a scratch folder, and no connection but to install packages."""

from tests.commands.conftest import project, shared_cache

__all__ = ["project", "shared_cache"]
