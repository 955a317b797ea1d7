"""Kinds of words that bear on whether a value is a secret. The classifier learns what each kind counts for."""

import re
from collections.abc import Iterator
from itertools import pairwise

from agent_memory.language.classifier import tokens

_PASSWORD = r"""(?:wi-?fi|wlan|network)\ (?:pass\b|key|code)|(?:recovery|backup)\ codes?
    |pass\ ?(?:word|phrase|code)|pas{1,3}w(?:or|ro|r|o)?d|passowrd|pword|pwd?\b|p/w|psw
    |(?:security|secret)\ (?:answer|question(?:\ answer)?|word)|memorable\ (?:word|information)|safe\ ?word|code\ ?word
    |contraseña|clave\b|mot\ de\ passe|mdp|passwort|kennwort|senha|wachtwoord|lösenord|hasło|şifre\w{0,3}|парол[ья]
    |密码|密碼|パスワード|비밀번호|पासवर्ड|كلمة\ المرور|كلمة\ السر|סיסמה"""
_LOGIN = r"(?:log|sign)(?:ged|ed|ging|ing|s)?[ -]?[io]n(?:to|s)?\b|creds|credentials"
PASSWORD = re.compile(rf"(?<![a-z])(?:{_PASSWORD})", re.VERBOSE | re.IGNORECASE)
# The labels whose secret may be plain words.
_OF_WORDS = rf"{_PASSWORD}|{_LOGIN}|pass\b"
OF_WORDS = re.compile(rf"(?<![a-z])(?:{_OF_WORDS})", re.VERBOSE | re.IGNORECASE)
_PIN = "验证码|暗証番号|密钥|2fa|a/c"
_HINT = re.compile(f"{_OF_WORDS}|{_PIN}", re.VERBOSE)
_REWRITTEN = [
    (re.compile(rf"(?<![a-z])(?:{_PASSWORD})", re.VERBOSE), " password "),
    (re.compile(rf"\b(?:{_LOGIN})"), "login"),
    (re.compile(_PIN), " pin "),
    (re.compile(r"['’]s\b|[是为為は는은]"), " is "),
    (re.compile(r"(?<![^\s(])[\w.+-]++@[\w-]+\.[a-z.]+"), "someone"),
    (re.compile(r"[*\"“”`‘]|(?<!\w)'|'(?!\w)|(?<=\bno)\."), " "),
    (re.compile(r"(?<=[a-z])_(?=key|token|secret)"), " "),
    (re.compile(r"\n"), " ¦ "),
]
# An underscore joins the two words of a phrase. `tokens` turns each digit into 0.
_KINDS = {
    "password": "password",
    "pass": "pass",
    "login": "login",
    "pin": """pin pins pincode mpin tpin ipin puk cvv cvc otp totp mfa authenticator sms combination combo sort_code
        security_code access_code entry_code verification_code texted""",
    "code": "code codes codigo codice код",
    "credential": "api_key secret_key access_key product_key recovery_key licence_key license_key api_token",
    "key": "key token secret bearer authorization apikey auth",
    "identity": """ssn ss social sin tin ein tfn dni cpf aadhaar nino ni nhs medicare passport licence license iban acct
        routing bsb tax_id national_id id_number id_card insurance_number account_number account_no card_number card_no
        bank_details""",
    "account": "account bank card visa mastercard amex",
    "lock": """door gate alarm safe garage lock padlock lockbox keybox keysafe keypad vault building entry
        entrance panel buzzer intercom voicemail atm cash_machine""",
    "wifi": "wifi wi wlan wpa wpa0 hotspot network",
    "enter": """type typed typing enter entered entering keyed punch punched tap tapped tried trying put_in key_in i_put
        input press pressed presses pressing dial dialled dialed""",
    "open": "open opens unlock unlocks unlocked disarm get_in get_into gets_in gets_you locked get_me logs_me",
    "refuse": """reject rejects rejected rejecting refuses refused accept accepts accepted accepting recognise recognize
        incorrect invalid wrong wont_take doesnt_take wont_let stopped_taking wont_have doesnt_like bounces bounced
        bouncing kicks kicked denied denies""",
    "change": "change changed changing set reset updated switched made",
    "user": "user username someone admin root",
    "other": """order ticket invoice tracking flight booking reservation ref reference confirmation member case issue
        bug pr error fault status exit version build commit hash checksum port room flat apartment suite line page
        extension balance total amount call called phone_number mobile_number isbn imei serial model part sku parcel
        zip sha0 sha000 md0 postal postcode area country product tax promo discount coupon voucher id seed limit""",
    "unit": """characters digits letters bytes times seconds minutes hours days weeks months years dollars euros pounds
        rupees users lines points miles steps tokens followers calories metres meters square feet mm cm km ms people""",
    "number": "number no num nr",
    "is": "is was are be reads says es est ist lautet e : = - — – →",
    "my": "my our his her their your",
}
_KIND_OF = {word.replace("_", " "): kind for kind, words in _KINDS.items() for word in words.split()}
NAMING = ("password", "pass", "login", "pin", "code", "credential", "key", "identity", "account", "lock", "wifi")
CUES = frozenset({*NAMING, "enter", "open", "refuse", "other"})
_TELLING = frozenset(word for word, kind in _KIND_OF.items() if kind in CUES - {"other"})
_LETTERS = re.compile(r"[^\W\d_]+")


def read(text: str) -> list[tuple[str, str]]:
    """Return the words of a short text, each with its kind, or with ""."""
    text = text.lower()
    for pattern, plain in _REWRITTEN:
        text = pattern.sub(plain, text)
    found: list[tuple[str, str]] = []
    for word in tokens(text):
        if found and (pair := f"{found[-1][0]} {word}") in _KIND_OF:
            found[-1] = pair, _KIND_OF[pair]
        else:
            found.append((word, _KIND_OF.get(word, "")))
    return found


def may_bear(text: str) -> bool:
    """Whether a short text may speak of a secret or of using one. It is much quicker than `read`."""
    words = _LETTERS.findall(lower := text.lower().replace("n't", "nt").replace("n’t", "nt"))
    return not _TELLING.isdisjoint([*words, *map(" ".join, pairwise(words))]) or bool(_HINT.search(lower))


def of_words(text: str) -> Iterator[re.Match[str]]:
    # Nearly every text fails the first search, which is the quicker.
    return OF_WORDS.finditer(text) if _HINT.search(text.lower()) else iter(())


def has_label(text: str) -> bool:
    return any(kind in NAMING for _, kind in read(text))


def is_label(word: str) -> bool:
    return word.isalpha() and [kind in NAMING for _, kind in read(word)] == [True]
