"""Runs einsum-run on the simulator, through Inputs/interposer.c."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Interposer:
    def __init__(self, build_dir, folder):
        self.program = build_dir / "bin" / "einsum-run"
        self.driver = folder / "interposer.so"
        libraries = build_dir / "lib"
        source, headers = HERE / "Inputs" / "interposer.c", HERE.parents[1] / "include"
        link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-leinsum_sim", "-ldl"]
        command = ["cc", "-shared", "-fPIC", source, f"-I{headers}", *link]
        subprocess.run([*command, "-o", self.driver], check=True)

    def start(self, arguments, **variables):
        variables |= {"EINSUM_CUDA_DRIVER": self.driver, "EINSUM_SIM_STRICT": "1"}
        return subprocess.Popen(
            [self.program, *arguments, "--check"],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, arguments, **variables):
        """Gives the exit status and all that was printed."""
        process = self.start(arguments, **variables)
        output, _ = process.communicate()
        return process.returncode, output
