"""The words by which some forty languages speak of secrets, and of the numbers that are none.

An underscore stands for a space, and a star for any ending.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import regex

from agent_memory.language import secret_grammar

_WORDS = {
    "password": "รหัสผ่าน พาสเวิร์ด 密码 密碼 口令 パスワード パスコード 合言葉 비밀번호 비번 암호 패스워드",
    "shared password": "password* pass passphrase pwd pw",
    "pin": """
        bankkod* kortkod* larmkod* dørkode* alarmcode* beveiligingscode* sicherheitscode* sperrcode* entsperrcode*
        ovikoodi* kapukód* cryptogramme geheimzahl* geheimnummer* zugangscode* türcode* digicode* pinkod*
        toegangscode* portkod* tunnusluk* combinación combinaison combinazione combinação zahlenkombination*
        kombinacj* número_secreto nip пин пинкод* пін комбинаци* кодовое_слово الرقم_السري رقم_سري الرمز_السري
        رمز_سري رمز_التحقق पिन ओटीपी পিন 暗証 認証コード 確認コード 验证码 驗證碼 密钥 인증번호 인증_번호 핀번호
        핀_번호""",
    "shared pin": "pin pins pincode puk cvv cvc otp",
    "code": """
        código* codigo* codice codici codi codul cod kod kodu* kodem kodum* koden kode kodas kód* koodi* mã код кода
        коде кодом коду кодът קוד رمز كود کد कोड কোড รหัส コード 코드""",
    "shared account": "bank sms",
    "shared code": "code codes alarm safe",
    "lock": """
        alarma* alarme* allarme alarmanlage* caja_fuerte coffre* cofre cassaforte tresor* kluis* sejf* kasa kasanın
        candado cadenas cadeado lucchetto zahlenschloss* fahrradschloss* schloss kłódk* kilit* kilid* gembok brankas
        két portail interphone portero citofono domofon* schlüsselkasten* сейф* замок замк* домофон* сигнализаци*
        сигналізаці* خزنة قفل तिजोरी ताले ताला 门锁 門鎖 门禁 門禁 保险箱 保险柜 金庫 オートロック ダイヤル錠
        キーボックス 도어락 금고 자물쇠""",
    "open": """
        abre abrir desbloque* desactiv* ouvre ouvrir déverrouill* désactiv* apre aprire sblocc* disattiv* antifurto
        destrav* öffne* entsperr* entriegel* opent ontgrendel* öppna* lås* åpne* åbne* avautu* otwiera* odblok*
        otev* odemk* nyit* açılı* açıyor* buka membuka terbuka mở открыва* откры* разблок* відкрива* розблок*
        ανοίγει ξεκλειδ* נפתח يفتح تفتح खुलत ปลดล็อก 开门 解锁 開門 解鎖 ロック 解錠 玄関 열려 열리 잠금 현관""",
    "shared network": "wi-fi wifi wlan",
    "network": """
        вайфай вай-фай واي_فاي वाईफ़ाई वाईफाई ไวไฟ 无线网 無線 와이파이 chiave clé schlüssel sleutel klucz* ключ*
        anahtar*""",
    "account": """
        banco* bancari* bancaire banque banca bancomat banku bankow* banka* pankki* ngân_hàng банк* τράπεζ* בנק بنك
        बैंक ธนาคาร 银行 銀行 은행 смс 短信 문자 tarjeta* carte cartão cartao carta karte* kreditkarte* kaart*
        bankpas* kort kortet kortnummer* kortti* kart karta karty kartı* kártya* kartu thẻ cuenta compte conta conto
        konto* rekening* tili tilin* hesap* hesab* számla* účt* účet tài_khoản pasaporte passeport passaporte
        passaporto reisepass* ausweis* personalausweis* paspoort* paszport* pasaport* paspor steuer-id
        sécurité_sociale sécu seguridad_social codice_fiscale dni nie nif cpf bsn pesel personnummer* kimlik* ktp
        nik cccd карта карты карте карту картка картки счёт* счет* рахун* паспорт* снилс инн κάρτ* λογαριασμ* כרטיס
        חשבון תעודת_זהות بطاق حساب جواز هوية کارت कार्ड खाता खाते आधार पासपोर्ट บัตร บัญชี 卡号 卡號 银行卡 信用卡
        账号 帳號 账户 身份证 身分證 护照 護照 カード 口座 マイナンバー パスポート 카드 계좌 주민등록 주민번호 여권""",
    "enter": """
        tecleo tecle* introduzco introducir pongo escribo entrar acceder iniciar_sesión tape tapé saisi* connecter
        connecte connexion digito digitei digitar digitando digitato logar acess* inserisc* inserit* accedere
        entrare eingeb* eingegeben eingetippt tippe einlogg* anmeld* inlog* invoer* typ intyp* logga_in logge_in*
        kirjau* wpis* zalog* logow* zadáv* zadal* přihl* beír* belép* giriş* giriyorum yazıyorum masuk* ketik*
        đăng_nhập nhập ввож* ввод* ввел* ввёл* набира* войти вход* зайти логин* увійти πληκτρολογ* σύνδεσ* מקליד
        להתחבר دخول أدخل ادخل أكتب ورود लॉगिन लॉग_इन डाल ล็อกอิน เข้าสู่ระบบ 登录 登錄 登入 登不 输入 輸入 ログイン
        入力 サインイン 로그인 입력""",
    "other": """
        postal postale postleitzahl* plz postcode* postnummer* pocztow* posta cep cap error errores erreur* erro
        errore fehler* fout foutcode foutmelding błęd* błąd hata* chyb* hiba* lỗi promo promocional promozionale
        descuento* desconto* réduction sconto rabat* gutschein* indirim* cupón cupom pedido* commande* ordine
        bestell* zamówieni* sipariş* pesanan đơn_hàng factura* facture* fatura* fattura rechnung* seguimiento suivi
        rastre* reserva* réservation prenotazione buchung* vuelo vol voo volo flug* número_de_teléfono
        numéro_de_téléphone telefonnummer* telefoonnummer modelo modèle modell* puerto ошибк* помилк* индекс*
        почтов* промокод* заказ* замовлен* рейс* номер_телефона артикул* σφάλμα* ταχυδρομικ* שגיאה הזמנה خطأ بريدي
        خصم طلب رقم_الهاتف خطا त्रुटि एरर ऑर्डर पिन_कोड पिनकोड ไปรษณีย์ 邮编 邮政 错误 錯誤 报错 订单 訂單 快递 单号
        航班 电话号 型号 端口 エラーコード エラー番号 郵便番号 注文 型番 電話番号 クーポン 오류_코드 에러_코드
        우편번호 주문 전화번호 쿠폰 ligne línea linha zeile riga строк*""",
    # The longest match wins, so these hide the labels in them.
    "harmless": """
        palabra_clave palabras_clave año_clave fecha_clave factor_clave punto_clave momento_clave pieza_clave
        papel_clave idea_clave pregunta_clave concepto_clave elemento_clave tema_clave clave_del_éxito clave_de_sol
        clave_de_fa clave_de_la_vida clave_de_la_felicidad clave_está código_civil código_penal código_de_trabajo
        código_do_trabalho code_civil code_pénal code_du_travail code_de_la_route codice_civile codice_penale
        codice_della_strada hasło_wyborcze hasło_reklamowe hasło_przewodnie hasło_kampanii hasło_w_krzyżówce
        hasło_w_słowniku senha_de_atendimento senha_da_fila mot_clé mots_clés mot-clé schlüsselwort schlüsselrolle
        ключев* ключов* anahtar_kelime* kata_sandi_morse sandi_morse passwortmanager passwort-manager
        wachtwoordmanager lösenordshanterare 密码学 密碼學 密码子 绕口令 암호화 암호학""",
    "history": """
        gebaut erbaut errichtet gegründet fertiggestellt zerstört besichtig* jahrhundert* könig* museum museo musée
        museu muzeum müze* gebouwd gesticht byggd* bygget constru* costru* fundad* fondé* fondat* inaugur* siglo siècle
        secolo século zbudow* wybudow* postaven* épült inşa dibangun постро* основан* возвед* збудов* побудов*
        музе* χτίστηκε""",
}
_SHARED = "shared "
_ALPHABETS = r"\p{Latin}\p{Cyrillic}\p{Greek}"
_LETTERS = regex.compile(rf"[{_ALPHABETS}]+")
_COMPOUND = regex.compile(r"(?<=\p{Latin}{3})(?:passwort|kennwort|wachtwoord|lösenord|passord|kodeord|salasana|jelsz)")
_WORD_START = regex.compile(rf"[{_ALPHABETS}]+|[\p{{Devanagari}}\p{{Bengali}}]+|\p{{L}}")

UNIT = regex.compile(
    r"""\ ?(?:[%\p{Sc}円元块塊원万萬만천年년月월日일歳岁回次個个件人]|[,.]\d\d?\b
    |(?:год\w*|рок[уі]\w*|roku|yıl\w*|eur|euros?|dólar\w*|dollars?|reais|pesos
    |francs?|chf|kr|kron\w+|zł\w*|kč|ft|lei|lira\w*|tl|rupiah|đồng|km|kg|g|ml|gram\w*|грамм\w*
    |zimmer|räume|besucher\w*|[mм]|met(?:er|ro|ri)\w?|mètres|visit\w+|комнат\w*|метр\w*|посетител\w*
    |руб\w*|грн|гривен\w*|р|ευρώ|שקל\w*|ريال\w*
    |دينار\w*|جنيه\w*|درهم\w*|تومان|रुप\w+|টাকা)\b|บาท)""",
    regex.VERBOSE | regex.IGNORECASE,
)
"""What follows an amount."""
LINK = regex.compile(
    r"""(?: [:：=—–是为為は는은] | \ - | คือ | \b(?:is|was|ist|war|lautet|es|era|est|c'est|était|è|é|är|er|on|to|je|jest
    |este|adalah|là|это|це|був|был|είναι|היא|هي|هو) ) \ *\Z""",
    regex.VERBOSE | regex.IGNORECASE,
)
"""What leads from a label to its value."""
DATING = regex.compile(
    r"""\b(?:seit|von|jahre?|anno|año|ano|année|sinds|sedan|siden|desde|depuis|dal|nel|em|en|in|roku|vuonna|tahun
    |năm|в|у|w)\ \Z""",
    regex.VERBOSE | regex.IGNORECASE,
)
"""What leads to a year."""
GIVING = regex.compile(
    r"(?i)(?:[:=—–]|\b(?:ist|lautet|is|es|est|è|é|är|er|to|это|mit|met|med|con|com|avec|auf|на)) ?\Z"
)
"""What leads to a lock's code, even in a museum."""


class Cue(NamedTuple):
    """A word that bears on whether a value near it is a secret."""

    start: int
    end: int
    kind: str
    shared: bool
    """Whether English has the word too."""


@cache
def _by_opening() -> dict[str, list[tuple[str, bool, str]]]:
    """Return, by their first two letters and longest first, the words, whether each may go on, and their kinds."""
    found = defaultdict(list)
    labels = [("password", secret_grammar.in_all("label")), ("maybe", secret_grammar.in_all("maybe"))]
    for kind, words in (*_WORDS.items(), *labels):
        for word in words.split():
            # Other scripts join particles to a word, or leave no spaces at all.
            goes_on = word.endswith("*") or not _LETTERS.match(word)
            found[word[:2]].append((word.rstrip("*").replace("_", " "), goes_on, kind))
    return {opening: sorted(words, key=lambda each: -len(each[0])) for opening, words in found.items()}


def cues(text: str) -> list[Cue]:
    """Return the telling words of a text, in order."""
    lower, by_opening = text.replace("İ", "i").replace("’", "'").lower(), _by_opening()
    found = list[Cue]()
    for start in map(regex.Match.start, _WORD_START.finditer(lower)):
        for word, goes_on, kind in by_opening.get(lower[start : start + 2], ()):
            if lower.startswith(word, start) and (not found or start >= found[-1].end):
                end = start + len(word)
                ending = _LETTERS.match(lower, end) if _LETTERS.match(word) else None
                if goes_on or not ending:
                    found.append(Cue(start, ending.end() if ending else end, *_named(kind)))
    compounds = [Cue(*label.span(), "password", shared=False) for label in _COMPOUND.finditer(lower)]
    return sorted(found + compounds)


def _named(kind: str) -> tuple[str, bool]:
    return kind.removeprefix(_SHARED), kind.startswith(_SHARED)
