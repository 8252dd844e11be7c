"""usage: python -m onnxrun SCRIPT [ARGUMENT...]
       python -m onnxrun -m MODULE [ARGUMENT...]

Runs a Python program in which `import onnxruntime` gets onnxrun.
"""

import os
import runpy
import sys

from ._replace import replace_onnxruntime


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        return print(__doc__, end="")
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[1:] if is_module else arguments
    if not sys.argv or not (is_module or os.path.exists(sys.argv[0])):
        print(f"error: there is no script {sys.argv[0]}" if sys.argv else __doc__, file=sys.stderr)
        sys.exit(2)
    if sys.argv[0].endswith(".onnx"):
        sys.exit(f"error: {sys.argv[0]} is a model; the command `onnxrun` runs those")
    replace_onnxruntime()
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main(sys.argv[1:])
