"""The Slurm job step that this process is in, if any. A step is what one `srun` starts.

The shell of `srun -n 4 --pty bash` is the first task of a step, and hands that task's variables to
every command. Yet such a command runs only once, and is no rank.
"""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Mapping

from buildtool.host.processes import group_at_terminal, ignores_signal

_OF_A_STEP = (
    r"SLURM_(?:STEP_?ID|STEP_(?!GPUS)\w+|PROCID|LOCALID|GTIDS|TASK_PID|PTY_\w+|CPU_BIND\w*|PMI\w+)"
    r"|PMI_(?:RANK|SIZE|FD|JOBID|CONTROL_PORT|SHARED_SECRET|LOCAL_\w+|UNIVERSE_SIZE)"
    r"|PMIX_(?!MCA_|INSTALL_PREFIX)\w+|PALS_\w+"
)
# An mpirun that was started from the shell sets one of these for its own ranks.
_OF_MPIRUN = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_SIZE")
# With this, srun does not wait for the processors that the enclosing step holds.
_OVERLAP = "SLURM_OVERLAP"


def shares_its_step(env: Mapping[str, str]) -> bool:
    """Say whether a new step would have to share its processors with one that encloses it."""
    return "SLURM_STEP_ID" in env or _OVERLAP in env


def without_step(env: Mapping[str, str]) -> dict[str, str]:
    """Remove the variables by which a program would take itself for a task of the step."""
    return {name: value for name, value in env.items() if not re.fullmatch(_OF_A_STEP, name)}


def _is_shell(pid: int) -> bool:
    """Say whether a task is a shell at a terminal, and not something that every rank runs.

    The variables cannot tell, since an srun from the shell passes them on. But only such a shell
    ignores SIGTTOU and gives its commands process groups of their own, as tmux's shells do too.
    """
    group = group_at_terminal(pid)
    return group is not None and (ignores_signal(pid, signal.SIGTTOU) or group != os.getpgrp())


def outside_shells_step(env: Mapping[str, str]) -> dict[str, str]:
    """In a shell from `srun --pty`, keep the job's variables and remove those of the step."""
    pid = env.get("SLURM_TASK_PID", "")
    may_be_shell = "SLURM_PTY_PORT" in env and pid.isdecimal() and env.keys().isdisjoint(_OF_MPIRUN)
    if may_be_shell and _is_shell(int(pid)):
        return without_step(env) | {_OVERLAP: "1"}
    return dict(env)
