"""Users' text, written so that LaTeX and Markdown show it as it is."""

import re
import unicodedata

from matplotlib.mathtext import get_unicode_index

# Symbols that need no package. Matplotlib knows their characters.
_SYMBOLS = """
    alpha beta gamma delta varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi varpi
    rho varrho sigma varsigma tau upsilon phi varphi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    ell infty partial nabla sum prod int emptyset forall exists prime top bot langle rangle
    leq geq ll gg neq approx sim simeq equiv propto in notin subset subseteq supset supseteq
    mp cdot ast star circ oplus otimes odot cap cup wedge vee setminus lceil rceil lfloor rfloor
    leftarrow rightarrow uparrow downarrow leftrightarrow Leftarrow Rightarrow Leftrightarrow
"""
_LATEX = {
    **{chr(get_unicode_index(name)): f"$\\{name}$" for name in _SYMBOLS.split()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # Greek that looks Latin.
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    # After a row's closing \\, LaTeX would take these for its options.
    **{sign: "{" + sign + "}" for sign in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # Of LaTeX's default fonts, only this one has a straight quote.
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "√": r"$\surd$",
    "ϵ": r"$\epsilon$",
}
# What pdfLaTeX prints as it is, in its default fonts.
_NATIVE = re.compile("(?![«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų])[ -~¡-žȘ-ț‐-‖‘’“”†‡•…‰€№™]")
_RAISED = {"<sub>": r"\textsubscript{{{}}}", "<super>": r"\textsuperscript{{{}}}"}


def latex(text: str) -> str:
    r"""
    >>> print(latex("ε-greedy_2 --50% \\input{x} ℓ₂"))
    $\varepsilon$-greedy\_2 -{}-50\% \textbackslash{}input\{x\} $\ell$\textsubscript{2}
    """
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(_in_latex, text)))  # No ligatures.


def lacking_in_pdflatex(source: str) -> list[str]:
    """
    >>> lacking_in_pdflatex(latex("Çelik ≤ 中"))
    ['中']
    """
    return sorted(set(_NATIVE.sub("", source)) - {"\n"})


def _in_latex(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)
    if character in _LATEX or _NATIVE.match(character) or plain == character:
        return _LATEX.get(character, character)
    form = _RAISED.get(unicodedata.decomposition(character).partition(" ")[0], "{}")
    return form.format("".join(map(_in_latex, plain)))


def markdown(text: str) -> str:
    r"""
    >>> print(markdown("a|b <i>*c*"))
    a\|b \<i\>\*c\*
    """
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.split()))
