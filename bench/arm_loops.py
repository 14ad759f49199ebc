#!/usr/bin/env python3
"""Rates the inner loop of each Arm tile with llvm-mca, and prints a Markdown table.

A figure is the share of the core's multiply-add peak in LLVM's model, which knows pipes and
latencies but not caches. A spill is a vector that the loop moves to or from the stack, or between
registers. Needs Debian's llvm-22, and a program built for Arm.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The vector pipes of each core. Widening integer multiplies run on half of them.
PIPES = {"n1": 2, "n2": 2, "v1": 4, "v2": 4}
MULTIPLY = re.compile(r"(fmla|sdot|smlal2?|smmla|bfmmla)\s+v")
SPILL = re.compile(r"(ld|st)u?[rp]\s+q.*\[sp|mov\s+v\d+\.16b")
BRANCH = re.compile(r"(b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+)")
JUMP = re.compile(r"(b|bl|br|ret)(\s|$)")
VECTOR = re.compile(r"(?!ld|st)\w+\s+v\d")
ITERATIONS = 200


@dataclass
class Loop:
    instructions: list[str]

    @property
    def multiplies(self) -> list[str]:
        return [found[1] for line in self.instructions if (found := MULTIPLY.match(line))]

    @property
    def other_work(self) -> int:
        return sum(bool(VECTOR.match(line)) for line in self.instructions) - len(self.multiplies)

    @property
    def spills(self) -> int:
        return sum(bool(SPILL.match(line)) for line in self.instructions)

    def share_of_peak(self, core: str) -> float | None:
        """None if the core lacks the loop's instructions."""
        multiplies = self.multiplies
        if core == "n1" and multiplies[0].endswith("mmla"):
            return None
        command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu=neoverse-{core}", "-all-views=false"]
        command += ["-summary-view", f"-iterations={ITERATIONS}"]
        source = "\n".join(["top:", *self.instructions])
        report = subprocess.check_output(command, input=source, text=True)
        cycles = int(report.split("Total Cycles:")[1].split()[0]) / ITERATIONS
        pipes = PIPES[core] / (2 if multiplies[0].startswith("smlal") else 1)
        return len(multiplies) / pipes / cycles


def functions(program: Path, pattern: str) -> Iterator[tuple[str, dict[int, str]]]:
    """The names that match, each with its instructions by address."""
    command = ["llvm-objdump-22", "-dC", "--no-show-raw-insn", "--mattr=+all", str(program)]
    for text in subprocess.check_output(command, text=True).split("\n\n"):
        head, *lines = text.strip().splitlines() or [""]
        name = re.sub(r"tenon::|\(anonymous namespace\)::|^\w+ <(void )?", "", head).split("(")[0]
        if re.search(pattern, name):
            pairs = (line.split(":", 1) for line in lines if ":" in line)
            yield name, {int(at, 16): re.sub("//.*", "", code).strip() for at, code in pairs}


def main_loop(code: dict[int, str]) -> Loop | None:
    """Of the loops that hold no other, the one that multiplies most. It takes no side exit."""
    targets = {at: int(found[2], 16) for at, line in code.items() if (found := BRANCH.match(line))}
    loops = []
    for end, start in targets.items():
        inside = range(start, end, 4)
        if start not in code or not inside:
            continue
        if not any(JUMP.match(code[at]) or start <= targets.get(at, -1) <= at for at in inside):
            loops.append(
                Loop([re.sub("0x[0-9a-f]+ <.*", "top", code[at]) for at in [*inside, end]])
            )
    best = max(loops, key=lambda loop: len(loop.multiplies), default=None)
    return best if best and best.multiplies else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[1] / "build-arm/bin/tenon"
    parser.add_argument("program", nargs="?", type=Path, default=default, help="or an object file")
    parser.add_argument("--match", default="^(Multiply|Depthwise)", help="a pattern of names")
    parser.add_argument("--least", type=int, default=0, help="fail below this percentage")
    options = parser.parse_args()
    print("| Tile | Multiplies | Other vector work |", " | ".join(PIPES).upper(), "| Spills |")
    print("|---|---|" + "---:|" * (len(PIPES) + 2))
    failed = False
    for name, code in sorted(functions(options.program, options.match), key=lambda each: each[0]):
        if "Portable" in name or not (loop := main_loop(code)):
            continue
        shares = [loop.share_of_peak(core) for core in PIPES]
        cells = ["" if share is None else f"{share:.0%}" for share in shares]
        count = f"{len(loop.multiplies)} `{loop.multiplies[0]}` | {loop.other_work}"
        print(f"| `{name}` | {count} |", " | ".join(cells), f"| {loop.spills} |")
        failed |= loop.spills > 0 or any(s and round(100 * s) < options.least for s in shares)
    sys.exit(failed)


if __name__ == "__main__":
    main()
