"""`pytest --gpurepair` runs the tests with no GPU, and checks every Triton launch that they make.

pytest loads this module in every run, so it imports nothing more until the flag is given.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from gpurepair.triton.caught import Caught

_PLUGIN = "gpurepair-launches"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gpurepair").addoption
    add("--gpurepair", action="store_true", help="run with no GPU, and check each Triton kernel that is launched")
    add(
        "--gpurepair-accept-conditional",
        action="store_true",
        help="let the run pass if a kernel is proved only under conditions",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A `conftest.py` may ask whether there is a GPU."""
    if early_config.known_args_namespace.gpurepair:
        _start(early_config)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("gpurepair") and getattr(config.option, "numprocesses", None):
        raise pytest.UsageError("--gpurepair runs the tests in one process; leave out -n")
    if config.getoption("gpurepair") and not config.pluginmanager.has_plugin(_PLUGIN):
        _start(config)


def _start(config: pytest.Config) -> None:
    from gpurepair.errors import UsageError
    from gpurepair.triton.execution import require_packages

    try:
        require_packages()
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(launches := _Launches(), _PLUGIN)
    config.add_cleanup(launches.stop)


class _Launches:
    def __init__(self) -> None:
        from gpurepair.triton.host.catching import catching

        self._caught: list[Caught] = []
        self._report = "No Triton kernel was launched."
        stack = ExitStack()
        stack.enter_context(catching(self._caught.append))
        self.stop = stack.close

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        """No kernel runs, so a test that looks at a kernel's results can neither pass nor fail."""
        before = len(self._caught)
        try:
            return (yield)
        except (Exception, pytest.fail.Exception) as error:
            if len(self._caught) == before:
                raise
            pytest.skip(f"its launches are checked up to where it stopped, with no data: {type(error).__name__}")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        from gpurepair.api.executed import check_launches
        from gpurepair.options import Options
        from gpurepair.results import Verdict

        self.stop()
        if not self._caught or session.exitstatus == pytest.ExitCode.INTERRUPTED:
            return
        result = check_launches(self._caught, Options())
        self._report = str(result)
        is_accepted = result.verdict is Verdict.CONDITIONAL and session.config.getoption("gpurepair_accept_conditional")
        if result.exit_code and not is_accepted and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("gpurepair")
        terminalreporter.write_line(self._report)
