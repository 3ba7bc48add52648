"""`python -m gpuprep`: the native command, with this interpreter as the one that `doctor`, `fix` and `env` mean."""

from __future__ import annotations

import os
import signal
import sys

from . import _native
from ._errors import Error


def _with_interpreter(arguments: list[str]) -> list[str]:
    has_target = any(word == "--" or word.startswith(("--python", "--library")) for word in arguments)
    has_target = has_target or any(map(os.path.isdir, arguments[1:]))
    if arguments[:1] not in (["doctor"], ["fix"], ["env"]) or has_target:
        return arguments
    return [arguments[0], "--python", sys.executable, *arguments[1:]]


def main() -> None:
    # Python ignores these two, and a command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(_native.executable(), ["gpuprep", *_with_interpreter(sys.argv[1:])])
    except (Error, OSError) as error:
        _native.say(f"gpuprep: error: {error}")
        sys.exit(125 if sys.argv[1:2] == ["run"] else 2)


if __name__ == "__main__":
    main()
