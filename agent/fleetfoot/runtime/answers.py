"""Models' answers in the live agent, where they may be late, and the same again in replay."""

import queue
import threading
import time
import zlib
from collections.abc import Sequence
from concurrent import futures

from fleetfoot.inference import Question, Reply, infer
from fleetfoot.runtime.journal_records import Answer, Array

_Job = tuple[Question, "futures.Future[tuple[Reply, Answer]]"]


def key_of(question: Question) -> int:
    """The same for the same network and inputs."""
    key = zlib.crc32(question.model.runner.weights.manifest.network_sha256.encode())
    for values in question.inputs.values():
        key = zlib.crc32(values.tobytes(), key)
    return key


class Threaded:
    """Runs each model on a thread of its own, and notes what the Navigator was told."""

    def __init__(self) -> None:
        self._queues: dict[str, queue.SimpleQueue[_Job]] = {}
        self._latest: dict[str, tuple[float, futures.Future[tuple[Reply, Answer]]]] = {}
        self._told: list[Answer] = []

    def start(self, question: Question) -> None:
        name = question.model.name
        if name not in self._queues:
            jobs = self._queues.setdefault(name, queue.SimpleQueue())
            # A daemon, unlike a pool's threads, so that a hung GPU cannot keep the agent alive.
            threading.Thread(target=_serve, args=(jobs,), name=name, daemon=True).start()
        else:
            self._latest[name][1].cancel()  # A slow model must not work through old questions.
        future: futures.Future[tuple[Reply, Answer]] = futures.Future()
        self._latest[name] = time.monotonic() + question.model.wait_s, future
        self._queues[name].put((question, future))

    def reply(self, question: Question) -> Reply:
        deadline_s, future = self._latest[question.model.name]
        try:
            reply, answer = future.result(max(0.0, deadline_s - time.monotonic()))
        except futures.TimeoutError:
            reply, answer = None, Answer(question.model.name)
        self._told.append(answer)
        return reply

    def told(self) -> tuple[Answer, ...]:
        """Every reply since the last call, in order."""
        told, self._told = tuple(self._told), []
        return told


def _serve(jobs: "queue.SimpleQueue[_Job]") -> None:
    while True:
        question, future = jobs.get()
        if future.set_running_or_notify_cancel():
            reply, model = infer(question), question.model
            if isinstance(reply, str):
                answer = Answer(model.name, failure=reply)
            else:
                outputs = {name: Array.of(values) for name, values in reply.items()}
                answer = Answer(model.name, outputs, key_of(question), model.runner.device)
            future.set_result((reply, answer))


class Recorded:
    """Withholds what was late on the robot, and repeats the outputs that were not.

    So a log from a GPU replays exactly on a CPU. If the question is not the logged one, as in a
    what-if, the model is run.
    """

    def __init__(self) -> None:
        self._answers: list[Answer] = []

    def expect(self, answers: Sequence[Answer]) -> None:
        self._answers = list(answers)

    def start(self, question: Question) -> None:
        pass

    def reply(self, question: Question) -> Reply:
        answer = next((each for each in self._answers if each.model == question.model.name), None)
        if answer is None:
            return infer(question)
        self._answers.remove(answer)
        if answer.outputs is None:
            return answer.failure
        if answer.key != key_of(question):
            return infer(question)
        return {name: array.numpy() for name, array in answer.outputs.items()}
