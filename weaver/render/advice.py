"""What to do after a run that went wrong."""

import re
import shlex

from weaver.basics.states import NodeStatus, RunStatus
from weaver.basics.text import counted
from weaver.run.reports import DONE, LIVE, LoadRunReport


def next_steps(report: LoadRunReport) -> list[str]:
    """Each step is a sentence that ends with the command to run."""
    id, steps = report.workflow_id, []
    if report.status in LIVE:
        return [f"The run is still going. To stop it: weaver runs cancel {id}"]
    if any(node.has_rejects for node in report.nodes):
        # A resumed run leaves out a table that tolerated its rejects.
        again = ", then: weaver load" if NodeStatus.SUCCEEDED_WITH_REJECTS in report.counts() else "."
        steps.append(f"Correct the rejected rows at their source{again}")
    if any(node.rows_quarantined for node in report.nodes):
        steps.append(
            "Correct the quarantined rows at their source, or load what they lack, then: weaver load"
        )
    failed = [node for node in report.nodes if node.status in (NodeStatus.FAILED, NodeStatus.INVALID)]
    if any(not node.has_rejects for node in failed):
        steps.append("Remove the cause of each error. If you edit a file to do so: weaver build")
    for each in report.test.failed_nodes if report.test else ():
        name = each.logical_id.rpartition("/")[2]
        pattern = shlex.quote(".".join(map(re.escape, name.split("."))))
        steps.append(f"See the rows that {name} finds: weaver test --name {pattern}")
    left = sum(count for status, count in report.counts().items() if status not in DONE)
    if not report.succeeded and report.status != RunStatus.SKIPPED:
        what = f"the {counted(left, 'node')} that did not succeed" if left else "it"
        steps.append(f"Run {what} again: weaver runs resume {id}")
        is_refused = all(node.rows and node.rows.is_refusal for node in failed)
        if (not is_refused or not failed) and report.edges and report.status != RunStatus.CANCELLED:
            steps.append("Or, if you correct rows at their source, read it again too: weaver load")
    return steps
