"""The text of `--help`, generated from the verbs and their settings classes."""

import textwrap

from jdococr.cli.keys import INTERNAL, groups_of, keys_of
from jdococr.cli.verbs import VERBS

_WIDTH, _KEY_COLUMN = 110, 36


def overview() -> str:
    lines = ["usage: jdococr VERB [PATH...] [key=value...]", ""]
    lines += [f"  {name:12}{verb.summary}" for name, verb in VERBS.items()]
    lines += ["", f"Example: jdococr train {VERBS['train'].examples[0]}", "`jdococr VERB --help` lists a verb's keys."]
    return "\n".join(lines)


def verb_help(name: str, schema: type) -> str:
    verb = VERBS[name]
    lines = [verb.summary, "", "Examples:", *(f"  jdococr {name} {example}" for example in verb.examples), ""]
    lines.append("Keys, with their defaults:")
    for group, choices in groups_of(name).items():
        lines += textwrap.wrap(f"  {group}={' | '.join(choices)}", _WIDTH, subsequent_indent="    ")
    for key in keys_of(schema):
        if key.name not in INTERNAL:
            default = str(key.default).replace("True", "true").replace("False", "false").replace("None", "null")
            start, comment = f"  {key.name}={default} ".ljust(_KEY_COLUMN), key.comment.replace("None", "null")
            if comment and len(start) > _WIDTH - _KEY_COLUMN:  # A long default leaves no room for the comment.
                lines.append(start)
                start = " " * _KEY_COLUMN
            wrapped = textwrap.wrap(comment, _WIDTH, initial_indent=start, subsequent_indent=" " * _KEY_COLUMN)
            lines += wrapped or [start]
    lines += ["", "Hydra's flags work too: -m for a sweep, --cfg job to see the settings, --config-dir for your own."]
    return "\n".join(line.rstrip() for line in lines)
