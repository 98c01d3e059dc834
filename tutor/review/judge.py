"""Judging a chat before and after the model's reply, and a call once it has ended."""

from collections.abc import Sequence
from functools import partial

from griot.config.profile import Profile, fill
from griot.notifications.reports.turns import Turn, last_user_index
from griot.tutor.arithmetic.words.prose import may_hold_number
from griot.tutor.computing import compute
from griot.tutor.review import quizzes
from griot.tutor.review.reader import Reader
from griot.tutor.review.wording import TutorWording
from griot.tutor.tools.check_answer import QUIZ, check_answer, latest_quiz
from griot.voice_tools.review.judge import Judge, Judgement, Memory

_SAMPLE = [Turn(role="agent", text="1 + 1 ?"), Turn(role="user", text="2"), Turn(role="agent", text="Oh.")]


class AnswerJudge(Judge):
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._finds_rejections = "answer_rejected" in profile.review.rules
        self.wording = TutorWording(profile.number_languages, profile.review.words)

    async def before_reply(self, turns: Sequence[Turn], memory: Memory, agent: str) -> Judgement:
        gives_verdicts = check_answer.name in self._profile.agents[agent].tools
        if not (gives_verdicts or self._finds_rejections) or not self._may_matter(turns, memory):
            return Judgement()
        reader, message = await self._read(turns[:-1], memory), turns[-1]

        def read_message() -> Memory:
            known, note = quizzes.before_reply(reader, memory, message.text)
            reader.read(message, known)
            return {quizzes.NOTE: note} if note else {}

        remember = await compute(read_message)
        said_now = [each for each in reader.findings if each.turn == len(turns) - 1]
        return Judgement(said_now, reader.verdict if gives_verdicts else None, remember=remember)

    async def after_reply(self, turns: Sequence[Turn], memory: Memory) -> Judgement:
        if not (self._finds_rejections and self._may_matter(turns, memory)):
            return Judgement()
        last_said = last_user_index(turns)
        reader = await self._read(turns[:last_said], memory)
        known = await compute(
            partial(quizzes.after_reply, reader, memory, turns[last_said].text, turns[-1].text)
        )
        for turn in turns[last_said:]:
            await compute(partial(reader.read, turn, known))
        if not reader.last_reply_rejects:
            return Judgement(reader.findings)
        retry = fill(self._profile.review.say.retry, computation=reader.findings[-1].evidence)
        return Judgement(reader.findings, retry=retry)

    async def after_call(self, turns: Sequence[Turn], memory: Memory) -> Judgement:
        return Judgement((await self._read(turns, memory)).findings if self._finds_rejections else ())

    async def warm_up(self) -> None:
        await self._read(_SAMPLE, {})

    def _may_matter(self, turns: Sequence[Turn], memory: Memory) -> bool:
        """Most turns of most conversations have no number, and then need no thread."""
        return QUIZ in memory or any(may_hold_number(turn.text, self.wording.languages) for turn in turns)

    async def _read(self, turns: Sequence[Turn], memory: Memory) -> Reader:
        reader = Reader(self.wording, latest_quiz(memory))
        for turn in turns:  # A turn at a time, off the event loop, so that no tool's reply waits for it.
            await compute(partial(reader.read, turn))
        return reader
