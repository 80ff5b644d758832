"""`--help`, written from the verbs and their schemas."""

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
            default = (
                "null" if key.default is None else str(key.default).replace("True", "true").replace("False", "false")
            )
            start = f"  {key.name}={default} ".ljust(_KEY_COLUMN)
            comment = key.comment.replace("None", "null")
            lines += textwrap.wrap(comment, _WIDTH, initial_indent=start, subsequent_indent=" " * _KEY_COLUMN) or [
                start
            ]
    lines += ["", "Hydra's flags work too: -m for a sweep, --cfg job to see the settings, --config-dir for your own."]
    return "\n".join(line.rstrip() for line in lines)
