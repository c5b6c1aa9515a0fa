"""Users' text, written so that LaTeX and Markdown show it as it is."""

import re
import unicodedata

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"  # The letters that LaTeX has commands for.


def _command(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    return "$\\" + (name.capitalize() if letter.isupper() else name) + "$"


_LATEX = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    # After a row's closing \\, LaTeX would take these for its options.
    **{sign: "{" + sign + "}" for sign in "[*"},
    **{letter: _command(letter) for letter in _GREEK},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
}


def latex(text: str) -> str:
    r"""
    >>> print(latex("ε-greedy_2 --50% \\input{x}"))
    $\epsilon$-greedy\_2 -{}-50\% \textbackslash{}input\{x\}
    """
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(str.maketrans(_LATEX)))


def markdown(text: str) -> str:
    r"""
    >>> print(markdown("a|b <i>*c*"))
    a\|b \<i\>\*c\*
    """
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.split()))
