"""How much the model reasons, as the person chose it for a session."""

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.runtime.access.permissions import change_settings
from berry_tui.runtime.session import Session


async def set_effort(session: Session, effort: str) -> None:
    if effort and "effort" not in (info := (await session.setup.catalog.current()).info).supported_parameters:
        raise Failure("usage", f"{info.name} has no setting for how much it reasons. Choose another with /model.")
    change_settings(session, replace(session.state.settings, effort=effort))
