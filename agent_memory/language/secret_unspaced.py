"""Passwords that are plain words in Chinese, Japanese, Korean and Thai, which join a word to its grammar."""

from collections.abc import Iterator
from functools import cache

import regex

from agent_memory.language.secret_grammar import THINGS
from agent_memory.language.secret_values import MASK, REACH, is_placeholder
from agent_memory.language.secret_words import Cue
from agent_memory.language.text import Span

SCRIPT = regex.compile(r"[\p{Han}\p{Katakana}\p{Hangul}\p{Thai}]")

_TYPED = r"(?<![\p{Latin}\d@/._-])\p{Latin}{3,40}+(?:[-_ ]\p{Latin}{2,40}+){0,4}+(?![\d@/_-]|\.\w)"
_END = r"\ ?(?:[^\w\ ]|$)"
_SMALL = regex.compile(_TYPED)
_SENTENCE_END = regex.compile(r"[。！？!?\n]|\.(?!\w)")
# What marks a Latin word as the owner of a password, or the place where it is kept.
_PLACE_BEFORE = regex.compile(r"(?:(?<![现現])在|登录|登錄|ของ|ใน|บน) ?\Z")
_PLACE_AFTER = regex.compile(
    r" ?(?:[的里裡上中の]|[账帳][号號户]|に(?:保存|ログイン)|アカウント|에|의|계정|密[码碼]|パス|비밀|비번)"
)
_THINGS = frozenset(THINGS.split())
# Each is matched against a sentence in which § stands for the label.
_FRAMES = (
    rf"""§[^。]{{0,12}}?(?:(?<![不但可总總老还還])[是叫]|还是|還是|[改换換设設置定变變]了?[成为為]|(?<=§)[为為]|[:：])了?
    (?:现在|現在|就是)?\ ?(?:(?P<value>{_TYPED})|(?P<value>\p{{Han}}{{2,12}}?)[了啊呀哦吧啦]?{_END})""",
    rf"""[用把拿以]\ ?(?P<value>{_TYPED}|\p{{Han}}{{2,8}}?)\ ?
    (?:[当當作做][作做为為成]?|[设設]置?[为為成])[^，]{{0,6}}§""",
    rf"(?:^|[，,])(?P<value>{_TYPED}|\p{{Han}}{{2,8}}?)\ ?就?是我[^，]{{0,6}}§{_END}",
    rf"""§(?:[はをも:：、]|って|なら)[、\ ]?
    (?:(?:ちなみに|今は?|現在は?|実は|昨日|今日|ずっと|まだ|いつも|もう|全部)、?)*+
    (?P<value>{_TYPED}|[\p{{Hiragana}}\p{{Katakana}}\p{{Han}}ー]{{2,12}}?)\ ?
    (?:です|でした|だよ|だった|だ{_END}|だけど|[にへ](?:変|し|設定|なり|なっ|決め)
    |と設定|のまま|(?<!§[をも、].*){_END})""",
    rf"""(?:^|[、は])(?P<value>{_TYPED}|[\p{{Hiragana}}\p{{Katakana}}ー]{{3,12}}?)\ ?
    (?:を§(?:に|として)|が[^、]{{0,6}}§(?:です|だ))""",
    rf"""§(?:[는은를을가이도]|\ ?:)?\ ?
    (?:(?:이제|지금은?|현재|어제|오늘|그냥|아직|여전히|사실|참고로|다시|방금|항상)\ )*+
    (?P<value>{_TYPED}|\p{{Hangul}}{{2,10}}?)\ ?
    (?:입니다|이에요|예요|이야|야\b|이다|이고|인데|[이였]었?어|으?로\ ?(?:바[꾸꿨꿔]|변경|설정|했|해|정했))""",
    rf"""(?<!\w)(?P<value>{_TYPED}|\p{{Hangul}}{{2,10}}?)
    (?:[를을]\ §으?로|[가이]\ (?:제|내)\ (?:새\ )?§(?:입|예|이|야))""",
    rf"""§[^\n]{{0,25}}?(?:คือ|เป็น|ว่า|:)\ ?
    (?:(?P<value>{_TYPED})|(?P<value>\p{{Thai}}{{3,20}}?)(?:แล้ว|นะ|ครับ|ค่ะ|คะ)*(?:\ |$))""",
)
# A value that holds one of these is a remark or a question.
_REMARK = regex.compile(
    r"""[的不没沒很太我你他她这這那哪啥吗嗎呢谁誰几幾]|什[么麼]|多少|怎|一[个個样樣种種串]|[错錯]|正[确確]|安全|重要|必[须須要]|秘密
    |保密|简单|簡[单單単]|复杂|複雜|[过過]期|默认|生日|数字|數字|字母|手机|号码|密[码碼]|新|忘
    |何|大[切事]|複雑|変更|設定|保存|管理|無効|有効|期限|間違|同じ|内緒|不明|危険|誕生日|必須|面倒|[弱強長短難]|リセット|ロック|エラー
    |ない|ません|ます|[しっ][たて]|[れい][たてる]|する|すぎ|ください|^(?:[こそあど][れのこう]|いくつ|なん|だめ|ダメ|もの)|の$|もの$
    |비밀|뭐|무엇|뭔|어떻|필수|중요|안전|생일|숫자|오류|문제|자리|새로|걸$|것|^거|정기적|주기적|자동|임시
    |อะไร|ไม่|ความลับ|สิ่ง|ประจำ|ผิด|ใหม่|เรื่อง""",
    regex.VERBOSE,
)


def find(text: str, label: Cue) -> Iterator[Span]:
    if not SCRIPT.match(text, label.start) and not SCRIPT.search(text, max(0, label.start - 2), label.end + 2):
        return
    first, last = max(0, label.start - REACH), label.end + REACH
    first = max([first, *(end.end() for end in _SENTENCE_END.finditer(text, first, label.start))])
    last = end.start() if (end := _SENTENCE_END.search(text, label.end, last)) else last
    sentence = f"{text[first : label.start]}§{text[label.end : last]}"
    found = [match.span("value") for frame in _frames() for match in frame.finditer(sentence)]
    # A small Latin word among those of another script is there to be typed, unless it names what is locked.
    for word in _SMALL.finditer(sentence):
        named = _PLACE_BEFORE.search(sentence, 0, word.start()) or _PLACE_AFTER.match(sentence, word.end())
        owner = sentence[word.end() :].lstrip().startswith("§")
        if word[0].islower() and not (named or owner) and SCRIPT.match(text, label.start):
            found.append(word.span())
    for start, stop in found:
        value = sentence[start:stop]
        plain = value.lower() in _THINGS or is_placeholder(value) or _REMARK.search(value)
        if not plain and not sentence.startswith(MASK, start - 1):
            shift = first if start < label.start - first else label.end - 1 - (label.start - first)
            yield start + shift, stop + shift


@cache
def _frames() -> list[regex.Pattern[str]]:
    return [regex.compile(frame, regex.VERBOSE) for frame in _FRAMES]
