"""Prints docs/reference.md from the commands' own options. Run it with `make docs`."""

from dataclasses import fields

import typer.main

from grnn_cli.cli.commands import app


def list_commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from list_commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def format_option_row(option):
    metavar = (option.metavar or "").replace(" | ", "|").replace("|", "\\|")
    names = f"{', '.join([*option.opts, *option.secondary_opts])} {metavar}".strip()
    default = f" Default: {option.default}." if option.default else ""
    return f"| `{names}` | {option.help}{default} |"


def group_option_rows(command):
    """Return the rows by option group, ignoring the "Main options" panel of --help."""
    options = {item.name: item for item in command.params if item.param_type_name == "option"}
    rows_by_title = {}
    for group in command.callback.option_groups:
        rows = [format_option_row(options.pop(field.name)) for field in fields(group)]
        rows_by_title.setdefault(group.help_title, []).extend(rows)
    if options:
        return {"Target": [format_option_row(item) for item in options.values()], **rows_by_title}
    return rows_by_title


def render_reference():
    lines = ["# Command reference", "", "Generated from `--help` by `make docs`."]
    commands_by_panel = {}
    commands = list_commands(typer.main.get_command(app))
    for name, command in sorted(commands, key=lambda item: " " not in item[0]):
        arguments = [item.metavar for item in command.params if item.param_type_name == "argument"]
        for title, rows in group_option_rows(command).items():
            commands_by_panel.setdefault((title, tuple(rows)), []).append(f"`{name}`")
        lines += ["", f"## `{' '.join([name, *arguments])}`", "", command.help, ""]
        lines += ["```sh", command.epilog.removeprefix("Example: "), "```"]
    lines += ["", "## Flags"]
    for (title, rows), command_names in commands_by_panel.items():
        lines += ["", f"### {title}", "", f"For {', '.join(command_names)}.", ""]
        lines += ["| Flag | Meaning |", "|---|---|", *rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(render_reference(), end="")
