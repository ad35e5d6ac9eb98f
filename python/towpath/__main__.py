"""`python -m towpath TARGET` serves any function as a warm program."""

import argparse

from . import _target, _warm


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m towpath", description="Serves a function as a warm program.")
    parser.add_argument("target", help="module:function or script.py:function")
    parser.add_argument("--batch", type=int, default=1, help="how many items to take at once")
    # `towpath.map` pairs each item, and each answer, with its position.
    parser.add_argument("--numbered", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if ":" not in arguments.target:
        parser.error("name the function too, as in script.py:function")
    channel = _warm.Channel()
    function = _target.load(arguments.target)
    call = (lambda pair, _: (pair[0], function(pair[1]))) if arguments.numbered else _warm.caller(function)
    _warm.serve(channel, call, arguments.batch)


if __name__ == "__main__":
    main()
