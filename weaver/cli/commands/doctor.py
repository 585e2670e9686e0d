"""`weaver doctor`."""

from itertools import chain

from weaver.basics.text import counted
from weaver.cli.options import Invocation, command
from weaver.functions.backlog import examine_queues
from weaver.operations.doctor import doctor

_MARKS = {"ok": "✓", "warning": "!", "fault": "✗"}
_WIDTH = 18


@command("weaver doctor --connection fabric://", name="doctor")
def doctor_command(call: Invocation) -> bool:
    """Check the driver, sign-in, catalogue, queue and settings.

    Each fault comes with its remedy, and makes the exit code 1.
    """
    checks = []
    for each in chain(doctor(call.scope()), examine_queues()):
        checks.append(each)
        message = each.message.replace("\n", "\n" + " " * (_WIDTH + 3))
        call.line(f"{_MARKS[each.status]} {each.check:<{_WIDTH}} {message}")
    faults = sum(each.status == "fault" for each in checks)
    call.emit({"status": "failed" if faults else "succeeded", "checks": checks})
    call.line(f"\n{counted(faults, 'fault')} to put right." if faults else "\nNo faults.")
    return not faults
