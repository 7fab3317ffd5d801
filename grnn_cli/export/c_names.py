"""The name of an exported C function, which must not collide with the language or its library."""

import re

_KEYWORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else
    enum extern false float for goto if inline int long main nullptr register restrict return short
    signed sizeof static static_assert struct switch thread_local true typedef typeof typeof_unqual
    union unsigned void volatile while linux unix i386
"""
# Declared by math.h in C99, C23 or GNU C, each also with a type suffix such as f, l or f128.
_MATH_FUNCTIONS = r"""
    a?(sin|cos|tan)(h|pi)? atan2(pi)? sincos exp(2|10)?(m1)? log(2|10)?(p1)? log1p (i|l)?logb
    pow(10|n|r)? r?sqrt rootn compoundn cbrt hypot erfc? [lt]?gamma ceil floor l*round roundeven
    l*rint nearbyint trunc fabs fma fdim fmod modf ldexp frexp nan remainder remquo drem [jy][01n]
    f(max|min)(mag|imum(_mag)?(_num)?)? copysign signbit significand finite scalb(l?n)?
    next(after|toward|up|down) canonicalize u?fromfpx? [gs]etpayload(sig)? totalorder(mag)?
    (f|d|f\d+x?)(add|sub|mul|div|sqrt|fma) isnan isinf
    c(abs|arg|imag|real|proj|exp|log|log10|pow|sqrt|a?(sin|cos|tan)h?) conj
"""
# Declared by the other headers that the file includes, or built into GCC and Clang.
_OTHER_NAMES = r"""
    (l?gamma)[fl]?_r signgam fpclassify math_errhandling
    is(finite|normal|subnormal|zero|signaling|canonical|eqsig|unordered|(greater|less)(equal)?)
    islessgreater isw?(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit)
    isascii toascii tow?(lower|upper)
    (raw)?mem(c?cpy|pcpy|move|set|cmp|r?chr|mem|frob) b(cmp|copy|zero) explicit_bzero r?index
    st[rp]n?(cpy|cat|cmp|len|dup|casecmp)(_l)? str(r?chr|str|c?spn|pbrk|sep|signal|lcpy|lcat)
    str(coll|xfrm|error|tok)(_[lr])? str(chrnul|casestr|ftime|fmon) ffs(l|ll|imax)? basename
    (l|ll|imax)?abs abort exit free (m|c|re|aligned_)alloc alloca posix_memalign rand signal time
    v?(f|s|sn)?(printf|scanf)(_unlocked)? f?put(c|s|char)(_unlocked)? fwrite(_unlocked)?
    exec[lv][ep]? fork (dc?)?gettext fe(clear|raise|test|hold)except
    fe[gs]et(env|round|exceptflag) feupdateenv
    NAN INFINITY NULL MAXFLOAT HUGE_VAL\w* M_(E|PI|LOG\d+E|LN\d+|PI_\d|\d_(SQRT)?PI|SQRT\d\w*)
    FP_\w+ MATH_ERR\w+ U?INT\w*_(MIN|MAX|C|WIDTH) (SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)_[A-Z]+
    _\w* \w*_t grnn_step_\w*
"""
_RESERVED_NAME = re.compile(
    "|".join(
        [
            *_KEYWORDS.split(),
            rf"({'|'.join(_MATH_FUNCTIONS.split())})([fl]|[fd]\d+x?)?",
            *_OTHER_NAMES.split(),
        ]
    )
)


def get_function_name(stem: str) -> str:
    """The file's stem, or the nearest identifier that C allows."""
    name = re.sub(r"\W+", "_", stem, flags=re.ASCII)
    if name[0].isdigit() or _RESERVED_NAME.fullmatch(name):
        return f"model_{name.strip('_')}".removesuffix("_")
    return name
