"""`jb doctor`."""

import sys

import click

from judgementbench.cli.options import Context, examples, json_option


@click.command(epilog=examples("jb doctor"))
@json_option
@click.pass_obj
def doctor(context: Context, as_json: bool) -> None:
    """Check the key, the workspace, providers' keys and the browser.

    It changes nothing, sends nothing and shows no key. It exits with 1 for a fault, but not for a warning.
    """
    from dataclasses import asdict

    from judgementbench.api.doctor import check_health
    from judgementbench.cli.printing import print_json, print_table
    from judgementbench.publish.images import can_draw

    checks = check_health(context.folder, can_draw=can_draw)
    is_sound = all(each.status != "fault" for each in checks)
    if as_json:
        print_json({"ok": is_sound, "checks": [asdict(each) for each in checks]})
    else:
        print_table(["Check", "Status", "Finding"], ([each.check, each.status, each.message] for each in checks))
    if not is_sound:
        sys.exit(1)
