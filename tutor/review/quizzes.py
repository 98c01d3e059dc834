"""Whether a chat message answers the latest quiz. A quiz is stored until the next, long after it was live."""

from pydantic import BaseModel

from griot.notifications.reports.report import fingerprint
from griot.tutor.arithmetic import Quiz, check_answer, numbers_in
from griot.tutor.review.reader import INCORRECT, Reader
from griot.voice_tools.review.judge import Memory, Verdict

NOTE = "quiz-note"


class _Note(BaseModel):
    """The latest message since a quiz was set, as a digest, and how it was judged."""

    quiz: str
    message: str
    verdict: Verdict | None
    solved: bool


def before_reply(reader: Reader, memory: Memory, message: str) -> tuple[Verdict | None, str | None]:
    """The quiz's verdict on a message, and the note to remember for the next."""
    if not (quiz := reader.quiz):
        return None, None
    note, this_quiz = _note(memory), fingerprint(repr(quiz))
    note = note if note and note.quiz == this_quiz else None
    if note and note.message == fingerprint(message):  # The same request again.
        return note.verdict, None
    verdict = _judge(reader, quiz, note, message)
    solved = bool(note and note.solved) or bool(verdict and verdict.status == "correct")
    return verdict, _Note(
        quiz=this_quiz, message=fingerprint(message), verdict=verdict, solved=solved
    ).model_dump_json()


def after_reply(reader: Reader, memory: Memory, message: str, reply: str) -> Verdict | None:
    """The verdict that the message had when it was sent: the reply may since have set another quiz."""
    if not (quiz := reader.quiz):
        return None
    note = _note(memory)
    if note and note.message == fingerprint(message):
        return note.verdict
    if all(option in reply for option in quiz.options):
        return None
    return _judge(reader, quiz, note if note and note.quiz == fingerprint(repr(quiz)) else None, message)


def _note(memory: Memory) -> _Note | None:
    text = memory.get(NOTE)
    return _Note.model_validate_json(text) if text else None


def _judge(reader: Reader, quiz: Quiz, note: _Note | None, message: str) -> Verdict | None:
    if reader.asks_something_else(quiz):
        return None
    if note and note.solved and not reader.wording.find("protest", message):
        return None
    answer = check_answer(message, None, quiz, reader.languages)
    if answer.status == "correct":
        return Verdict(status="correct", computation=answer.computation)
    # After the first try, a number may answer a hint's question. A letter can only answer the quiz.
    for_the_quiz = (note is None and not reader.has_exercise) or not numbers_in(message, reader.languages)
    return INCORRECT if answer.status == "incorrect" and for_the_quiz else None
