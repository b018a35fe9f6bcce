"""A stand-in for GitHub's runner, for the workflows that `buildtool ci` writes."""

import os
import re
import subprocess
from pathlib import Path

import yaml


class Runner:
    """Runs the `run:` steps of a job as written, and carries artifacts between jobs."""

    def __init__(self, folder, project, env):
        self.folder, self.project, self.env = folder, project, env
        self.artifacts = {}

    def job(self, job, row, skip=""):
        temp = self.folder / f"temp-{len(list(self.folder.glob('temp-*')))}"
        temp.mkdir()
        values = {"runner.temp": str(temp), "'${{'": "${{"}
        values |= {
            f"matrix.{key}": row.get(key, "")
            for key in ("cell", "suite", "compile-only", "package")
        }
        values["matrix.package && 'package' || 'results'"] = (
            "package" if "package" in row else "results"
        )

        def fill(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: values[match[1]], text)

        env = self.env | {"RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary")}
        for step in job["steps"]:
            condition, action = step.get("if"), step.get("uses", "")
            if (condition and f'"{row.get("cell")}"' not in condition) or step.get("name") == skip:
                continue
            if "upload-artifact" in action:
                path = Path(fill(step["with"]["path"]))
                self.artifacts[fill(step["with"]["name"])] = (
                    [path] if path.is_file() else list(path.glob("*"))
                )
            elif "download-artifact" in action:
                self.download(
                    fill(step["with"].get("name") or step["with"]["pattern"]),
                    Path(fill(step["with"]["path"])),
                )
            elif "run" in step:
                own = {name: fill(text) for name, text in step.get("env", {}).items()}
                argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", fill(step["run"])]
                subprocess.run(argv, cwd=self.project, env=env | own, check=True)

    def download(self, pattern, into):
        into.mkdir()
        for name, files in self.artifacts.items():
            for file in files if Path(name).match(pattern) else ():
                os.link(file, into / file.name)

    def workflow(self, skip=""):
        jobs = yaml.safe_load((self.project / ".github/workflows/ci.yml").read_text())["jobs"]
        for job in jobs.values():
            for row in job.get("strategy", {}).get("matrix", {}).get("include", [{}]):
                self.job(job, row, skip)
