"""`jdococr VERB` and `python -m jdococr.VERB`."""

import io
import logging
import os
import pkgutil
import sys
from importlib import metadata

from jdococr.cli.help import overview, verb_help
from jdococr.cli.verbs import VERBS
from jdococr.errors import ReportedElsewhere, UserError, nearest

_HELP = {"-h", "--help"}


def main(verb: str | None = None, words: list[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A scheduler's locale may not be able to encode Japanese.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run([*([verb] if verb else []), *(sys.argv[1:] if words is None else words)])
    except ReportedElsewhere:
        sys.exit(1)
    except BrokenPipeError:  # The reader has closed the pipe, as `| head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (UserError, OSError) as error:
        if os.environ.get("JDOCOCR_TRACEBACK"):
            raise
        text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"error: {text}", file=sys.stderr)
        sys.exit(1)
    except UnicodeEncodeError:
        if sys.getfilesystemencoding() == "utf-8":
            raise
        print("error: this locale cannot encode Japanese file names; set PYTHONUTF8=1", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        print("Stopped. The same command takes the job up again.", file=sys.stderr)
        sys.exit(130)


def _run(words: list[str]) -> None:
    # The deepspeed launcher adds --local_rank before the verb. The rank is also in the environment, so drop the flag.
    verb, *words = [word for word in words if not word.startswith(("--local_rank", "--local-rank"))] or ["--help"]
    if verb in (*_HELP, "help"):
        print(overview())
    elif verb == "--version":
        print(metadata.version("jdococr"))
    elif verb not in VERBS:
        raise UserError(f"there is no verb '{verb}'; did you mean jdococr {nearest(verb, VERBS)}?")
    elif _HELP & set(words):
        print(verb_help(verb, _schema(verb)))
    else:
        from jdococr.cli import arguments, compose

        schema = _schema(verb)
        compose.run(verb, schema, arguments.translate(verb, schema, words))


def _schema(verb: str) -> type:
    """Import the verb's settings class, such as `TrainConfig` from `train/settings.py`."""
    module = "cli.demo_settings" if verb == "demo" else f"{verb}.settings"
    return pkgutil.resolve_name(f"jdococr.{module}:{verb.title().replace('_', '')}Config")
