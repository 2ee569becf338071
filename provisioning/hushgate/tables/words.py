"""What people call total rows, and how they start notes."""

import re
import unicodedata

NONE, IN_A_PHRASE, ALONE, AVERAGE = range(4)

_SUMS = (
    r"(?:sub|grand|sous)?-?tota+l(?:s|e|es|i|t|en)?|totaux|sums?|(?:gesamt|zwischen|end)?summe"
    "|(?:ins)?gesamt|zusammen|somme|somma|summa|suma|soma|som|ensemble|overall|all|i alt|samlet"
    "|yhteensä|kokku|razem|ogółem|łącznie|celkem|celkom|spolu|összesen|ukupno|skupaj|toplam|kopā"
    "|iš viso|jumlah|jumla|tổng(?: cộng)?|итого|итог|всего|сумма|разом|всього|усього|общо|укупно"
    '|σύνολο|(?:ال)?مجموع|(?:ال)?إجمالي|جمع|סה"כ|סך הכל'
)
# These stand in a phrase with no spaces around them, or have marks that `\w` does not take.
_UNSPACED = "合計|合计|総計|總計|总计|小計|小计|총계|합계|소계|รวม|कुल"
_PHRASE = re.compile(rf"(?<![^\W\d])(?:{_SUMS})(?![^\W\d])|{_UNSPACED}", re.IGNORECASE)
_ALONE = re.compile(rf"(?!all\b|som\b)(?:grand |sub )?(?:{_SUMS}|{_UNSPACED}) ?:?", re.IGNORECASE)
_AVERAGE = re.compile(
    r"(?:average|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio|gemiddelde|平均)[.:]?",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"\W*(?:(?:data )?sources?|(?:foot)?notes?|n\.?b|remarks?|key|legend|quellen?|stand|hinweise?"
    r"|anmerkung(?:en)?|fuentes?|notas?|font[ei]|bron|källa|kilde|lähde|źródło|источник|примечание"
    r"|出典|資料|来源|注)\.?(?: \d)?(?: ?[:\uff1a]| [-\u2013] )"
    r"|(?:copyright|(?:report )?(?:generated|exported|printed|downloaded)|last updated|end of) "
    r"|(?:[*\u2020\u2021\u00a9\u00b9\u00b2\u00b3]+|# |\(?\d\) |\[\w\] ) ?\w+\W+\w|[-=_*+]{3,}$"
    r"|\(?\d[\d,]* (?:rows?|records?)\b",
    re.IGNORECASE,
)


def is_phrase(text: str) -> bool:
    """Names are short, and their words start with capitals."""
    later = text.split(maxsplit=4)[1:]
    return len(later) > 2 or any(it[0].islower() for it in later)


def is_note(text: str) -> bool:
    return bool(_NOTE.match(text))


def kind_of(label: str) -> int:
    label = unicodedata.normalize("NFKC", label)
    if _PHRASE.search(label):
        return ALONE if _ALONE.fullmatch(label) else IN_A_PHRASE
    return AVERAGE if _AVERAGE.fullmatch(label) else NONE
