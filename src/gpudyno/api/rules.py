"""Says what a finding's code, a timer row or a word of the field means."""

import difflib
import re
from collections.abc import Iterable

from gpudyno.api.arguments import listed
from gpudyno.diagnosis.codes import CAUSES
from gpudyno.diagnosis.engine import help_text
from gpudyno.diagnosis.terms import TERMS
from gpudyno.model import xid
from gpudyno.model.app import APPS
from gpudyno.model.errors import GpudynoError
from gpudyno.model.glossary import explanations
from gpudyno.model.report import Report
from gpudyno.model.topic import Topic

_MOST_XID = 1000


def rules(name: str | Iterable[str] | None = None) -> Report:
    """The report's `topics` explain every finding code, term and timer row, or those that `name` picks.

    `name` is a code, a term such as "PME", an application for all its rows, or whole words of a row's name.
    "xid 79" explains that Xid, "xid" lists them all, and "sxid 20034" is for an NVSwitch.
    A list gives the topics of each of its names.
    """
    found = (topic for each in listed(name) or [None] for topic in _topics(each))
    return Report(command="rules", topics=tuple(dict.fromkeys(found)))


def _topics(name: str | None) -> list[Topic]:
    terms = {
        Topic(name=names.partition("|")[0], text=text, is_term=True): names.split("|")
        for names, text in TERMS.items()
    }
    wanted = _key(name or "")
    meant = [
        term for term, names in terms.items() if {wanted, wanted.removesuffix("s")} & {*map(_key, names)}
    ]
    if asked := re.fullmatch(r"(s?xid)s?(\d{1,6})?", wanted):
        return [*meant, *_xids(asked[1] == "sxid", asked[2])]
    topics = [Topic(name=code, text=help_text(code)) for code in sorted(CAUSES)]
    topics += [Topic(name=row, app=app, text=text) for app in APPS for row, text in explanations(app).items()]
    if name is None:
        return [*topics, *terms]
    exact = [topic for topic in topics if wanted in (_key(topic.name), topic.app)]
    found = exact or [topic for topic in topics if _holds(topic.name, wanted)]
    found = [*meant, *found] or [term for term, names in terms.items() if _holds(" ".join(names), wanted)]
    if not found:
        names = {_key(topic.name): topic.name for topic in (*topics, *terms)}
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f"did you mean {names[close[0]]!r}?" if close else "`gpudyno rules` lists them"
        raise GpudynoError(f"{name!r} is no finding code, term or timer row; {hint}")
    return found


def _holds(name: str, wanted: str) -> bool:
    """Whether the key is one or more whole words of the name, where the last may be a plural."""
    words = re.findall(r"[^\W_]+", name.lower())
    runs = ("".join(words[start:end]) for end in range(len(words) + 1) for start in range(end))
    return bool(wanted) and any(run in (wanted, f"{wanted}s") for run in runs)


def _xids(of_switch: bool, number: str | None) -> tuple[Topic, ...]:
    if of_switch:
        fatal = number and int(number) in xid.ALWAYS_FATAL_SXIDS
        which = "This one is always fatal." if fatal else "Its line in the kernel log says if it is fatal."
        text = (
            f"An error of an NVSwitch. {which}\n\n{xid.SUSPECTS['hardware']} After a fatal one, reset all "
            "GPUs and NVSwitches, or reboot the node. Others need no action."
        )
        return (Topic(name=f"SXid {number or ''}".rstrip(), text=text),)
    known = [code for code in range(_MOST_XID) if xid.xid_meaning(code) != xid.xid_meaning(_MOST_XID)]
    return tuple(map(_xid, [int(number)] if number else known))


def _xid(code: int) -> Topic:
    meaning = xid.xid_meaning(code)
    judged = "fails a node for it until that is done" if meaning.is_fault else "does not fail a node for it"
    if code in xid.NVLINK5_XIDS or code == xid.RECOVERY_XID:
        judged = "goes by the line itself, which says how grave the error is"
    text = (
        f"{meaning.name[0].upper()}{meaning.name[1:]}: {meaning.action}.\n\n{xid.SUSPECTS[meaning.blames]} "
        f"`gpudyno check` {judged}. `sudo dmesg | gpudyno explain -` names the GPU."
    )
    return Topic(name=f"Xid {code}", text=text)


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
