"""Checks a batch of samples, and says where gpurepair was wrong."""

import traceback
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from soundness.attack.cpu import BELOW, WINDOW, CpuKernels
from soundness.attack.samples import PRELUDES
from soundness.attack.trials import Trial, trials_for

from gpurepair import loading, repairer
from gpurepair.deadline import Deadline
from gpurepair.diagnose import verify_kernel
from gpurepair.errors import TimeLimitError, UnsupportedError, UsageError
from gpurepair.ir.editing import Body
from gpurepair.ir.launch import EarlyExit
from gpurepair.ir.nodes import Barrier, Kernel
from gpurepair.options import CompileOptions, Options, Source
from gpurepair.results import Verdict

SECONDS, REPAIR_SECONDS = 60, 15
FAULTS = ("false proof", "false confirmation", "wrong result", "bad repair", "crash")


def load(text, language="cuda"):
    source = Source(f"generated.{'cu' if language == 'cuda' else 'cl'}", (PRELUDES[language] + text).encode(), language)
    return source, loading.load(source, CompileOptions(), Deadline())


@dataclass
class Report:
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    """Each is a kind, and a text from which it can be reproduced."""
    culprits: dict = field(default_factory=dict)
    """The kind of each faulty sample's first fault."""

    def fault(self, kind, sample, detail):
        self.counts[kind] += 1
        self.culprits.setdefault(sample, kind)
        self.faults.append((kind, f"// {kind}: {detail}\n{sample}"))

    def of_kind(self, *kinds):
        return [text for kind, text in self.faults if kind in kinds]


class Batch:
    """Samples that are compiled together, once for each side."""

    def __init__(self, samples):
        names = {f"kernel{number}": sample for number, sample in enumerate(samples)}
        kernels = {}
        for language in {sample.language for sample in samples}:
            text = "".join(sample.text(name) for name, sample in names.items() if sample.language == language)
            kernels |= {kernel.name: kernel for kernel in load(text, language)[1].kernels}
        cpu = CpuKernels("".join(sample.as_cuda(name) for name, sample in names.items() if sample.runs_on_cpu))
        self.cases = [Case(sample, kernels[name], cpu) for name, sample in names.items()]

    def judge(self, repair_every=0):
        report = Report()
        for number, case in enumerate(self.cases):
            try:
                case.judge(report, repair=repair_every > 0 and number % repair_every == 0)
            except Exception:
                report.fault("crash", case.sample, "/*\n" + traceback.format_exc(limit=-6) + "*/")
        return report


class Case:
    def __init__(self, sample, kernel, cpu):
        self.sample, self.kernel, self._cpu = sample, kernel, cpu

    @cached_property
    def runs(self):
        """Each trial with its simulation. Those after the first defect are left out."""
        runs = []
        for trial in trials_for(self.sample):
            runs.append((trial, trial.simulate(self.kernel, self.sample.options)))
            if _defects(runs[-1][1]):
                break
        return runs

    @property
    def seen_defective(self):
        return any(_defects(run) for _, run in self.runs)

    def verify(self):
        """None if it gave up."""
        try:
            return verify_kernel(
                self.kernel, [self.sample.launch_of(self.kernel)], self.sample.options, Deadline(SECONDS)
            )
        except (TimeLimitError, UnsupportedError):
            return None

    def judge(self, report, repair=False):
        assert isinstance(self.kernel, Kernel), self.kernel
        result = self.verify()
        verdict = result.verdict if result else Verdict.UNKNOWN
        report.counts.update(("kernels", verdict.value, f"in {self.sample.language}"))
        report.counts["defective in a trial"] += self.seen_defective
        for trial, run in self.runs:
            self._compare_with_cpu(report, trial, run)
        if verdict is Verdict.VERIFIED:
            self._judge_proof(report, result)
        elif verdict is Verdict.DEFECTIVE:
            self._judge_witness(report, result.defects[0])
        elif verdict is Verdict.CONDITIONAL:
            self._judge_conditions(report, result)
        has_barrier = any(isinstance(each, Barrier) for block in self.kernel.blocks for each in block.statements)
        if repair and result and (has_barrier or verdict is not Verdict.VERIFIED):
            self._judge_repair(report)

    def _on_cpu(self, trial, backwards=False):
        runs = self.sample.runs_on_cpu and self.sample.repeatable
        return self._cpu.run(self.kernel.name, trial.launch, trial.data, backwards) if runs else None

    def _judge_proof(self, report, result, name="proofs put to a trial"):
        simulated = {} if result.conditions else {trial.launch.seed: run for trial, run in self.runs}
        trials = [trial for trial in trials_for(self.sample, result.conditions) if trial.meets(result.assumptions)]
        report.counts[name] += bool(trials)
        for trial in trials:
            run = simulated.get(trial.launch.seed) or trial.simulate(self.kernel, self.sample.options)
            under = f"{trial}, under {result.conditions}"
            if defects := _defects(run):
                return report.fault("false proof", self.sample, f"{defects[0].message} with {under}")
            if objection := self._objection_of_cpu(trial):
                return report.fault("false proof", self.sample, f"on the CPU, {objection} with {under}")
        return None

    def _judge_conditions(self, report, result):
        """No input that meets them, as they are printed, may show a defect."""
        options = self.sample.options
        options = replace(options, allow_early_exit=options.allow_early_exit or EarlyExit().text in result.conditions)
        case = Case(replace(self.sample, options=options), self.kernel, self._cpu)
        case._judge_proof(report, result, "conditions put to a trial")

    def _objection_of_cpu(self, trial):
        options = self.sample.options
        if options.warp_sync or not (run := self._on_cpu(trial)) or not run.complete:
            return None
        if run.divergence and not (options.allow_early_exit or options.match_barriers_by_count):
            return "barriers diverge"
        if run.conflict and not options.tolerate_same_value:
            return "accesses conflict"
        if run.conflict and (other := self._on_cpu(trial, backwards=True)).complete:
            same = all(np.array_equal(run.arrays[name], other.arrays[name]) for name in run.arrays)
            return None if same else "the order of the threads changes the result"
        return None

    def _judge_witness(self, report, defect):
        trial = Trial(defect.witness)
        if not trial.satisfies(self.sample.requires or "True"):
            report.fault("false confirmation", self.sample, f"the witness breaks the requirement: {defect.witness}")
        elif not _defects(trial.simulate(self.kernel, self.sample.options, replaying=True)):
            report.fault("false confirmation", self.sample, f"the witness does not replay: {defect.witness}")
        elif (run := self._on_cpu(trial)) and (run.conflict or run.divergence):
            report.counts["witnesses seen on the CPU"] += 1
        elif run and run.complete:
            report.fault("false confirmation", self.sample, f"the CPU sees no {defect.message}: {defect.witness}")

    def _compare_with_cpu(self, report, trial, run):
        native = self._on_cpu(trial)
        if not native or not native.complete or native.conflict or native.divergence or run.interruptions:
            return
        if defects := _defects(run):
            report.fault("false confirmation", self.sample, f"the CPU sees no {defects[0].message} with {trial}")
        elif not run.guesses:
            report.counts["results compared with the CPU"] += 1
            for name, cells in _results(run).items():
                if not np.array_equal(cells[: WINDOW - BELOW], native.arrays[name][BELOW : BELOW + len(cells)]):
                    report.fault("wrong result", self.sample, f"{name} differs from the CPU's with {trial}")

    def _judge_repair(self, report):
        sample = self.sample
        source, program = load(sample.text("generated"), sample.language)
        options = Options(check=sample.options, timeout=REPAIR_SECONDS, debug=True)
        launch = sample.launch_of(program.kernels[0])
        result = verify_kernel(program.kernels[0], [launch], sample.options, Deadline())
        repair = repairer.repair_source(source, program, [[launch]], [result], options)
        report.counts["repairs tried"] += 1
        if repair.fixed is None:
            return
        report.counts["repairs made"] += 1
        (before,), (after,), (verdict,) = program.kernels, repair.program.kernels, repair.kernels
        edited = f"/*\n{repair.fixed.content.decode()}*/"
        if EarlyExit().text in verdict.conditions:
            sample = replace(sample, options=replace(sample.options, allow_early_exit=True))
        for trial in (trial for trial in trials_for(sample, verdict.conditions) if trial.meets(verdict.assumptions)):
            new = trial.simulate(after, sample.options)
            if defects := _defects(new):
                report.fault("bad repair", sample, f"{defects[0].message} with {trial}\n{edited}")
                return
            if not sample.repeatable or new.interruptions or new.guesses:
                continue
            # Barriers that diverge have two readings: threads wait at them as they come, or pass them in lock-step.
            unchecked = replace(sample.options, races=False)
            readings = [trial.simulate(before, unchecked)]
            if readings[0].defects:
                readings.append(trial.simulate(_without_barriers(before), unchecked))
            if not any(run.interruptions or run.guesses for run in readings):
                report.counts["repaired results compared"] += 1
                if not any(_same(_results(old), _results(new)) for old in readings):
                    report.fault("bad repair", sample, f"the result changes with {trial}\n{edited}")
                    return


def _without_barriers(kernel):
    body = Body(kernel)
    body.rewrite(lambda statement: [] if isinstance(statement, Barrier) else None)
    return body.as_kernel()


def _defects(run):
    return [defect for defect in run.defects if defect.confirmed]


def _results(run):
    """A and B, as far as they were touched."""
    try:
        return {name: run.arrays.raw(name)[0].view(np.int32) for name in "AB" if name in run.arrays.written}
    except UsageError:  # an index was huge
        return {}


def _same(old, new):
    lengths = {name: min(len(old[name]), len(new.get(name, ()))) for name in old}
    return old.keys() == new.keys() and all(np.array_equal(old[k][:n], new[k][:n]) for k, n in lengths.items())
