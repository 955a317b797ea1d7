"""The words with which each language gives a password, or only talks about one.

Each role is followed by its words:

    label   "password"
    maybe   "password" here, but a common word in another language
    is      what equates a label with its value
    set     verbs of choosing, changing and using
    to      what leads to the new value
    as      as in "X as my password"
    my      articles and possessives
    with    as in "with the password X"
    of      other prepositions, which lead to something that is no value
    skip    pronouns, auxiliaries, times and fillers, which may stand anywhere
    not     negations, degrees and question words, which lead to a remark
    and     what starts another clause
    thing   what has a password, or holds one
    remark  what is said of a password

An underscore stands for a space, a star for any letters, and a tilde for at most two. A word that is listed is never
masked as a plain password, so the lists leave out the nouns that people choose.
"""

import re

NO_COPULA = frozenset({"ru", "uk", "kk", "tr", "hu", "fi", "id", "he", "ar", "bn", "ta", "te"})
VERB_LAST = frozenset({"tr", "kk", "hu", "fa", "ur", "hi", "bn", "ta", "te"})

THINGS = """
    wifi wi-fi wlan router modem internet email e-mail mail gmail outlook hotmail yahoo google chrome firefox safari
    edge windows linux ubuntu android iphone ipad icloud apple macbook macos microsoft samsung facebook instagram
    whatsapp telegram twitter tiktok linkedin wechat line kakao naver netflix spotify amazon paypal steam discord github
    zoom slack excel word bitwarden keepass lastpass app apps laptop notebook tablet smartphone computer browser server
    online web website site account login reset manager bank vpn ssh sql mysql pdf zip sms pin atm hash bcrypt
    python java javascript docker bash default null none random okay error invalid incorrect failed expired timeout
    user username usuario usuário utente benutzer benutzername nutzer identifiant gebruiker użytkownik логин"""

GRAMMARS = {
    "de": """label: passwort* passwörter kennwort* is: ist is war lautet lautete heißt heisst wäre sei bleibt sein
        lauten set: *änder* *wechsel* *setz* *stellt stelle~ nehme~ nimm genommen *nutze~ *nutzt verwende~ *wählt wähle~
        vergeben festgelegt gemacht aktualisiert to: auf in zu as: als my: mein~ unser~ dein~ ihr~ der die das den dem
        des ein~ of: für fürs von vom im am beim bei zum zur nach aus über unter ohne wegen durch vor with: mit
        skip: seit letzte~ woche~ monat~ tagen kurzem glaub~ denke wie_immer ganz_einfach ich wir du es er sie mir mich
        dir habe~ hab hat hatte wurde wird soll jetzt nun heute gestern morgen immer noch schon wieder übrigens
        eigentlich einfach leider aktuell* momentan derzeit inzwischen mittlerweile gerade neu~ alt~ nur auch halt eben
        mal bitte doch also dann damals früher natürlich nämlich wohl endlich wirklich ab_sofort ab_jetzt ab_heute
        nach_wie_vor das_wort weiterhin geworden worden überall kürzlich bereits ja not: nicht nie kein~ sehr viel
        ziemlich total ganz so wie was warum wann wo welche~ echt gar irgend* hinten unten oben and: und aber oder weil
        dass denn wenn ob thing: handy konto rechner telefon arbeit remark: vergessen falsch richtig korrekt *sicher~
        schwach~ stark~ kurz~ lang~ abgelaufen *gültig weg geheim gut~ schlecht kompliziert wichtig gleich *selbe leer
        nötig erforderlich bekannt verloren gestohlen *lich an*meld* ein*logg* gesperrt gespeichert gehackt geknackt
        geleakt geschützt verschlüsselt aufgeschrieben notiert schwer schwierig leicht anders okay anraten""",
    "nl": """label: wachtwoord* maybe: ww is: is was luidt wordt blijft set: verander* *wijzig* gezet zet *steld
        gebruik~ gekozen kies aangepast gemaakt to: in naar op as: als my: mijn ons onze je jouw de het een dat dit
        of: van voor bij aan uit door with: met skip: sinds vorige week maand denk ik we wij heb hebben heeft nu vandaag
        gisteren trouwens gewoon nog steeds altijd weer al nieuw~ oud~ eigenlijk momenteel tegenwoordig voortaan net
        even hoor dus ook helaas geworden overal not: niet geen te heel erg zeer veel hoe wat waarom best ergens achter
        onder and: en maar of omdat want thing: telefoon werk remark: vergeten kwijt fout verkeerd *juist *veilig zwak
        sterk kort lang verlopen *geldig geheim goed slecht belangrijk handig *zelfde *lijk opgeslagen gestolen nodig
        simpel verplicht gehackt gelekt geblokkeerd gereset bewaard""",
    "sv": """label: lösenord* lösen is: är var blir lyder set: bytt~ byt~ ändra~ satt~ sätt~ använd~ valt valde to: till
        as: som my: mitt vårt ditt det ett den min of: på för i av från with: med skip: sedan förra veckan jag vi har
        hade nu numera idag igår i_dag i_går förresten fortfarande alltid bara redan igen ny~ gamla faktiskt ju just
        tyvärr helt_enkelt not: inte aldrig mycket alldeles väldigt ganska så hur vad and: och men eller att
        thing: bank~ mobil~ dator~ remark: glöm* fel felakt* rätt *säkert svagt starkt kort långt *giltigt hemligt bra
        dåligt viktigt samma borta enkelt svårt spärrat sparat utgånget hackat""",
    "da no": """label: adgangskode* kodeord* passord* is: er var lyder blir bliver set: skift* bytt* ændre~ endre~ sat~
        bruger bruker valg~ to: til as: som my: min mit mitt vores vårt din dit ditt det den et en of: på for i af av
        fra with: med skip: siden jeg vi har nu nå i_dag i_går forresten stadig fortsatt altid alltid bare igen igjen
        ny~ gamle faktisk not: ikke aldri~ meget veldig alt så hvordan hvad hva and: og men eller at thing: bank~ mobil~
        remark: glem* forkert feil *sikker~ svag~ svak~ stærk~ sterk~ kort lang~ udløbet utløpt *gyldig~ hemmelig~ god~
        dårlig~ vigtig~ viktig~ samme væk borte gemt lagret""",
    "es": """label: contraseña* contrasena* clave claves la_contra mi_contra is: es era será sería sea ser siendo quedó
        queda set: cambi* puse puesto pongo poner pon uso usar usando usé utiliz* elegí elegido escog* establec*
        configur* actualic* actualiz* dejé to: a por as: como my: mi mis tu su nuestra la el las los una un esta esa
        of: de del para en al que sin sobre with: con skip: desde hace semana mes pasad~ días creo yo me te le lo se he
        ha tengo ahora hoy ayer anoche mañana ya siempre todavía aún sigue nueva nuevo vieja antigua anterior actual
        solo también antes por_cierto de_nuevo en_realidad de_momento por_ahora otra_vez la_palabra pues bueno igual
        acabo *mente not: no nunca muy demasiado bastante tan más menos poco cómo cuál qué dónde algo and: y pero o
        porque si aunque thing: correo banco móvil celular cuenta ordenador trabajo remark: *ísim~ olvid* *ible personal
        *correct~ *segur~ débil fuerte larg~ cort~ fácil difícil *válid~ caduc* expir* bloque* secreta privada
        importante obligatoria necesaria buena mala mism~ otra diferente distinta errónea sencilla simple complicada
        compleja temporal urgente está medianoche mediodía menudo veces tiempo seguridad error favor diario""",
    "ca": """label: contrasenya* is: és era serà set: canvi* posa~ poso faig_servir utilitz* to: a per as: com_a my: la
        el meva meu nostra una l of: de del d amb en per_a skip: jo he ara avui ahir encara sempre nova ja per_cert
        *ment not: no molt massa com quina and: i però o perquè thing: correu banc mòbil remark: oblid* *correcta
        *segura feble forta llarga curta fàcil difícil caduc* important mateixa""",
    "pt": """label: senha* palavra-passe is: é era será seria ser sendo ficou fica virou set: mud~ mudar mudei troq*
        troc* alter* coloq* coloc* botei pus uso usar usando usei defin* escolh* configur* atualiz* redefin* to: para
        pra por as: como my: minha meu nossa sua tua a o uma um essa esta of: de do da no na em pelo pela que sem
        with: com skip: desde semana mês passad~ acho eu ela tenho agora hoje ontem amanhã já sempre ainda continua nova
        novo antiga atual só também aliás mesmo tipo então de_novo na_verdade a_palavra passou *mente not: não nunca
        muito bem tão mais meio qual bastante demasiado and: e mas ou porque se thing: banco celular telemóvel conta
        aplicativo roteador computador remark: *íssim~ esquec* *ível *ável pessoal errada *correta *segura fraca forte
        longa curta fácil difícil *válida expir* bloque* secreta importante obrigatória necessária boa ruim mesma outra
        diferente igual simples complicada temporária urgente está ficar poder ter fazer entrar acessar evitar proteger
        segurança engano favor""",
    "fr": """label: mot_de_passe mots_de_passe mdp is: est était sera serait reste devient set: chang* modifi* mis mets
        mettre utilis* choisi~ défini~ remplac* pris réinitialis* to: en par pour à as: comme en_guise_de en_tant_que
        my: mon ma mes notre ton votre son le la les l un une ce cet of: de du des d dans sur au aux que qu chez sans
        sous derrière with: avec skip: depuis semaine mois derni* crois je j ai a c ça il on nous me m maintenant
        désormais toujours encore déjà hier aujourd hui demain nouveau ancien actuel juste aussi donc bien devenu
        au_fait en_fait d_ailleurs du_coup à_présent tout_simplement le_mot soir matin partout *ement not: ne n pas plus
        jamais très trop assez si comment quel pourquoi peu and: et mais ou car parce thing: banque box compte téléphone
        portable ordinateur navigateur remark: oubli* *ible in*able personnel perdu *correct faux *valide faible fort
        long court facile difficile expir* bloqu* secret important obligatoire sûr sécuris* bon mauvais simple compliqué
        complexe nul différent identique erroné enregistré refusé piraté requis nécessaire urgent temporaire ligne
        sécurité erreur être pouvoir janvier février mars avril mai juin juillet août septembre octobre novembre
        décembre""",
    "it": """label: parola_d'ordine parola_segreta is: è era sarà sarebbe resta rimane diventa essere set: cambi*
        modific* mess~ metto mettere impost* uso usat~ usare scelt~ sostitui* aggiorn* reimpost* to: in su con a
        as: come my: mia mio nostra tua sua la il lo le l una un questa of: di del della dell dello per da dal nel nella
        sul sulla al alla che senza sotto dietro with: con_la skip: settimana mese scors~ credo io ho ha mi adesso ora
        oggi ieri domani stamattina sempre ancora già nuova vecchia attuale solo anche comunque stata diventata proprio
        tra_l_altro a_proposito la_parola ormai *mente not: non mai molto troppo abbastanza così più poco qual quale
        and: e ma o perché se però thing: posta banca telefono cellulare conto ufficio remark: *issim~ dimentic* *ibile
        *abile personale sbagliata errata *corretta giusta *sicura debole forte lunga corta facile difficile *valida
        scadut~ blocc* segreta importante obbligatoria necessaria buona stessa uguale diversa semplice complicata
        salvata urgente fretta sicurezza""",
    "ro": """label: parolă parolei parolam* parola_mea maybe: parola is: este e era fi rămâne set: schimb* pus setat
        folos* ales to: în cu as: ca drept my: mea noastră ta o un of: de la pentru pe din skip: eu am mi acum azi
        astăzi ieri tot încă mereu nouă noua veche apropo doar deja va not: nu foarte prea cum care mai and: și dar sau
        că thing: telefon bancă cont remark: uit* greșită *corectă *sigură slabă lungă scurtă expir* bloca* simplă
        importantă secretă bună aceeași""",
    "pl": """label: hasł* haslo hasle is: to jest brzmi było będzie set: zmien* ustawi* używam użył* wybrał* dał~ dałem
        mam to: na as: jako my: moje moim mojego nasze twoje of: do od dla w z przez po o skip: ja się sobie teraz dziś
        dzisiaj wczoraj nadal wciąż zawsze już znowu now~ stare obecn* aktualn* właśnie tylko po_prostu swoją_drogą
        przy_okazji słowo niestety not: nie za zbyt bardzo dość jak jakie and: i ale a lub bo że czy thing: poczt~ bank~
        telefon~ kont~ komputer* laptop~ stronie remark: zapomn* błędne złe *prawidłowe *poprawne *bezpieczn* słabe
        *silne silniejsze mocn* krótkie długie dłuższe łatwe trudne proste *ważne wygas* *blokowane tajne dobre inne
        takie zapisane wymagane""",
    "cs sk": """label: heslo hesla heslem is: je bylo bolo bude zní znie set: změn* zmen* nastav* použív* zvolil~ dal~
        mám to: na as: jako ako my: moje mé naše své svoje tvoje of: k ke ku do od pro pre v z s skip: já ja jsem som si
        to teď nyní teraz dnes včera stále pořád vždy už zase nov~ staré mimochodem prostě jen len not: není nie ne moc
        příliš príliš velmi veľmi jak jaké and: a ale nebo alebo že protože thing: počítač~ telefon~ mobil~ účt~ bank~
        remark: zapom* zabud* špatn~ *správn~ *bezpečn* slabé siln* krátk~ dlouhé dlhé *platné jednoduché tajné důležité
        stejné rovnaké jiné iné uložen~ *blokovan~""",
    "hr sr sl": """label: lozink* geslo gesla geslom zapork* šifr* is: je glasi bila bilo bude set: promijen* promen*
        spremen* zamenj* postav* stavi* nastav* korist* uporablj* to: u v na as: kao kot my: moj~ naš~ svoj~ tvoj~
        of: za od sa s iz skip: ja sam sem mi sad~ zdaj danas danes jučer juče včeraj još še uvijek uvek vedno nov~
        star~ inače samo opet not: ne nije ni vrlo jako zelo previše kako koja and: i in ali ili da jer thing: telefon~
        mobitel~ račun~ remark: zaborav* pozab* pogrešn~ napačn~ *točn~ *sigurn~ varn~ slab~ *kratk~ *dug~ istek* potek*
        važn~ ist~ tajn~ jednostavn~""",
    "fi": """label: salasana* is: on oli olkoon kuuluu set: vaihd* vaiht* muut* aset* laito* käytä~ valits* my: minun
        mun meidän se tämä skip: minä mä olen nyt nykyään tänään eilen edelleen yhä aina jo taas uusi uude* vanha~
        muuten vain siis not: ei en liian tosi hyvin aika miten mikä kuinka and: ja mutta tai että koska
        thing: sähköposti* pank* puhelim* remark: unoh* väär* oikea~ heikko vahva lyhyt pitkä turvalli* helppo vaikea
        tärkeä salainen sama hyvä huono hukassa *nut *nyt *ttu *tty toimi~""",
    "et": """label: parool* is: on oli set: muut* vaheta* pani~ kasuta~ my: minu mu meie see skip: ma mina nüüd täna
        eile ikka alati uus vana muide lihtsalt not: ei pole liiga väga kuidas mis and: ja aga või et remark: unust*
        vale õige nõrk tugev lühike pikk turvaline lihtne oluline sama *nud *tud""",
    "lt": """label: slaptažod* is: yra buvo bus dabar set: pakei* nusta* naudoj* to: į as: kaip my: mano mūsų savo
        of: prie iš su skip: aš šiandien vakar vis_dar nauj~ sen~ beje tiesiog not: ne nėra per labai koks and: ir bet
        ar kad remark: pamirš* *teisingas silpnas stiprus trumpas ilgas *saugus svarbus paprastas""",
    "lv": """maybe: parole paroli is: ir bija būs set: *mainīj* iestat* izmanto~ lieto~ to: uz as: kā my: mana manu mūsu
        savu of: no ar par skip: es tagad šodien vakar joprojām jaun~ vec~ starp_citu vienkārši not: nav ne pārāk ļoti
        kāda and: un bet vai ka remark: aizmirs* *pareiza vāja stipra īsa gara *droša svarīga vienkārša""",
    "hu": """label: jelsz* is: az lett volt lesz set: *változtat* *állít* *cserél* használ* módosít* *írtam my: a egy én
        skip: most ma tegnap még mindig már új régi egyébként amúgy csak pedig megint meg át be not: nem túl nagyon elég
        hogyan mi and: és de vagy hogy mert remark: *felejt* rossz hibás hely*en helyes gyenge erős rövid hosszú
        biztonságos lejárt fontos titkos egyszerű jó ugyanaz működik kell""",
    "tr": """label: şifre* sifre* parolanız* parolam* parolay* parolası* maybe: parola is: oldu olsun idi dir dır
        set: değiştir* yapt* yapıyor* yapal* yapaca* ayarla* belirle* koyd* kullan* seçtim güncelle* çevir* as: olarak
        diye my: benim bizim bu bir of: için ile skip: ben artık şimdi bugün dün hâlâ hala yine yeni eski zaten sadece
        hep bu_arada şu_an şu_anda aslında de da tekrar geçen hafta az_önce hemen not: değil çok fazla nasıl ne neden
        nedir mi mı hiç and: ve ama veya çünkü thing: banka* telefon* hesa* kartı* e-posta* remark: yönetici* oluştur*
        öner* unut* yanlış doğru hatalı zayıf güçlü kısa uzun güvenli güvensiz kolay zor basit önemli gizli aynı
        geçersiz yok var lazım gerek* bloke *yor *yorum *mış *miş *muş *dım *dim *dum *tım *tim *ldı *ldi *ndı *ndi
        *madı *medi *mek sıfırla* değişti""",
    "sq": """label: fjalëkalim* is: është ishte set: ndrysh* ndërr* vendos* përdor* to: në as: si my: im ime i e një
        of: për me nga të skip: unë kam tani sot dje ende ri vjetër not: nuk shumë cili and: dhe por ose remark: harro*
        harru* gabuar saktë dobët fortë shkurtër gjatë sigurt skadua~""",
    "id ms": """label: kata_sandi sandi sandinya sandiku kata_laluan passwordku passwordnya is: adalah ialah yaitu iaitu
        set: *ganti* *ubah *tukar *pakai pake *gunakan atur set bikin to: jadi menjadi ke kepada dengan as: sebagai
        my: saya aku ku gue kami kita anda kamu nya ini itu of: untuk buat di dari pada yang skip: sekarang kini kemarin
        semalam tadi hari_ini sudah udah telah masih baru lama selalu lagi cuma hanya saja aja sih ya dong kok tetap
        not: tidak tak nggak gak bukan belum terlalu sangat kurang bagaimana gimana apa cara and: dan tapi tetapi atau
        karena kalau thing: wifinya kantor akun akaun rumah hp ponsel remark: *lupa salah benar betul lemah kuat pendek
        panjang aman selamat mudah sulit susah penting rahasia sama hilang kedaluwarsa kadaluarsa *blokir *retas *simpan
        terkunci ditolak bocor""",
    "vi": """label: mật_khẩu mat_khau maybe: mk is: là la set: đổi doi đặt dat dùng chọn lấy để to: thành thanh sang
        as: làm my: tôi mình em anh tớ toi of: của cho ở trên trong với cua skip: đã vừa mới cũ bây_giờ giờ hiện_tại
        hôm_qua hôm_nay vẫn luôn rồi nhé nha ạ đó chỉ lại not: không chưa quá rất gì sao bao_nhiêu and: và nhưng hoặc vì
        remark: quên sai đúng yếu mạnh ngắn dài an_toàn bí_mật hết_hạn quan_trọng bắt_buộc cần một cái điều
        thành_công""",
    "sw": """label: nenosiri nywila is: ni ilikuwa set: *badili* *weka *tumia to: kuwa as: kama my: langu yangu letu
        of: la ya kwa kwenye skip: sasa leo jana bado jipya mpya tu not: si sio sana gani nini and: na lakini au
        remark: *sahau dhaifu salama fupi refu ndefu rahisi muhimu siri sahihi""",
    "ru": """label: парол* пасс is: это был будет стал звучит set: *менял~ *менил~ *менять смени~ измени* *ставил~
        *ставь установ* использу* задал~ выбрал~ сделал~ придумал~ to: на as: как в_качестве my: мой моя моего наш свой
        твой ваш его её этот of: от для к в во с из у по без skip: я мы он меня нас мне у_меня у_нас теперь сейчас
        сегодня вчера завтра кстати всегда всё все ещё еще уже опять снова нов~ стар~ текущий просто только тоже же вот
        такой везде недавно по-прежнему если_что слово пожалуйста not: не нет слишком очень довольно какой где почему
        зачем and: и но а или что если потому thing: почт~ вайфа~ вай-фа~ телефон~ банк~ компьютер~ ноутбук~ роутер~
        сайт~ аккаунт~ работ~ госуслуг~ remark: забы* помню *верный *правильный слабый *надёжн~ *надежн~ *сложн~ прост~
        коротк~ длинн~ *безопасн~ истёк истек устарел нужен важен друг~ секрет потерял~ украл~ взломал~ *блокирован
        сохран* изменён изменен утёк *тся *лся *ить *ать *ает *ходит всякий менеджер введи* придумай напомни""",
    "uk": """label: парол* is: це є був буде став set: *мінив *мінила *міняв *міняла постави* встанови* використову*
        обра~ to: на as: як my: мій наш свій твій цей of: від для до в у з із skip: я ми він у_мене в_мене тепер зараз
        сьогодні вчора учора до_речі завжди ще досі вже знову нов~ стар~ просто лише такий not: не надто занадто дуже
        який де чому and: і й та але або що thing: пошт~ вайфа~ телефон~ банк~ сайт~ роутер~ remark: забу* *вірний
        *правильний слабкий *надійний *складний простий короткий довгий *безпечний потрібен інший *ться *вся *ити *ати
        *ає *ходить""",
    "bg mk sr": """label: парол* лозинк* is: е је беше гласи бъде set: смен* промен* сложих став* постав* *ползвам
        корист* to: на с у во as: като како као my: моята моја мојата ми си нашата of: за от од в skip: аз сам сега сада
        днес вчера јуче още винаги вече нова~ стара~ между_другото само not: не није много твърде как каква and: и но
        али или че да thing: телефон~ пощ* remark: забрав* заборав* *грешна *правилна слаба силна *сигурна кратка къса
        дълга изтекла важна същата лесна""",
    "kk": """label: құпия_сөз* is: болды set: өзгерт* ауыстыр* қойдым as: деп ретінде my: менің біздің skip: мен қазір
        енді бүгін кеше жаңа ескі not: емес өте тым қалай қандай and: және бірақ remark: ұмыт* қате дұрыс әлсіз қысқа
        ұзын""",
    "el": """label: κωδικ* συνθηματικ* is: είναι ήταν έγινε παραμένει set: άλλαξ~ αλλάξ* έβαλ~ βάλ~ όρισ~ χρησιμοποι*
        έκανα to: σε as: ως σαν my: ο το τον η τη την ένα~ μου μας σου πρόσβασης of: του της για στο~ στη~ από με
        skip: εγώ έχω τώρα πλέον σήμερα χθες χτες ακόμα πάντα πάλι νέο~ καινούριο~ παλιό~ απλά παρεμπιπτόντως not: δεν
        πολύ πώς ποιος αρκετά and: και αλλά ή ότι γιατί remark: ξέχασ~ λάθος σωστός αδύναμος ισχυρός *ασφαλής μικρός
        μεγάλος εύκολος δύσκολος απλός ίδιος σημαντικός μυστικός *μένος""",
    "he": """label: סיסמ is: היא הוא זה זו הייתה תהיה set: שיניתי החלפתי קבעתי הגדרתי בחרתי שמתי משתמש~ to: ל as: בתור
        my: שלי שלנו שלך את of: של עבור עם על ב skip: אני עכשיו היום אתמול עדיין תמיד כבר שוב אגב חדשה החדשה הישנה פשוט
        כרגע not: לא מאוד מדי איך מה אין and: אבל או כי thing: ~מייל ~בנק ~טלפון ~מחשב ~חשבון ~אתר remark: שכחתי שגויה
        נכונה חלשה חזקה קצרה ארוכה בטוחה פגה חשובה סודית פשוטה עובדת נפרצה שמורה השתנתה""",
    "ar": """label: كلمة_المرور كلمة_السر كلمة_مرور كلمة_سر باسورد باسوورد is: هي هو كانت أصبحت اصبحت صارت set: ~غيرت
        غيّرت بتغيير بدلت جعلت وضعت حطيت اخترت ~ستخدم~ عينت to: إلى الى ل my: الخاصة بي تبعي بتاعي حقي هذه of: في من على
        عن مع skip: أنا انا لقد قمت الآن الان اليوم أمس امس دائما حاليا جديدة الجديدة القديمة الحالية بالمناسبة فقط
        not: لا ليست غير مش جدا جدًا كيف ما ماذا هل and: و لكن أو لأن thing: ~حساب~ ~بريد~ ~هاتف~ ~بنك للواي الواي فاي
        remark: نسيت خاطئة خطأ صحيحة ضعيفة قوية قصيرة طويلة آمنة سهلة صعبة مهمة سرية منتهية انتهت مطلوبة محفوظة
        تغيير""",
    "fa": """label: رمز_عبور گذرواژه پسورد is: است هست بود شد باشد set: تغییر عوض گذاشتم کردم دادم to: به my: من ما ام
        این را رو of: برای در از با skip: الان حالا امروز دیروز هنوز همیشه جدید* قبلی دوباره راستی not: نیست خیلی چطور
        چیست چه and: و اما ولی یا که remark: فراموش اشتباه غلط درست ضعیف قوی کوتاه طولانی امن ساده مهم منقضی""",
    "ur": """label: پاس_ورڈ is: ہے تھا set: بدل* تبدیل رکھ* کر کیا دیا my: میرا اپنا ہمارا یہ of: کا کی کے کو سے
        skip: میں نے اب آج کل ابھی نیا پرانا پھر not: نہیں بہت کیسے and: اور لیکن یا remark: بھول غلط صحیح کمزور مضبوط
        محفوظ آسان ضروری گیا""",
    "hi": """label: पासवर्ड is: है था हैं होगा set: बदल* रख* सेट कर करके किया दिया बनाया चुना my: मेरा मेरे अपना हमारा
        आपका यह of: का की के को से में पर लिए skip: मैं मैंने अब आज कल अभी नया पुराना फिर वैसे तो भी ही हमेशा बस
        not: नहीं बहुत क्या कैसे काफी and: और लेकिन या कि thing: बैंक फोन ईमेल वाईफाई remark: भूल* गलत ग़लत सही कमजोर
        कमज़ोर मजबूत मज़बूत सुरक्षित आसान छोटा लंबा जरूरी ज़रूरी याद रीसेट चोरी हैक एक्सपायर काम गया सेव चेंज""",
    "hi-Latn": """is: hai tha hoga set: rakh* badal* kar kiya diya my: mera mere apna hamara of: ka ki ke ko se mein
        skip: maine ab aaj abhi naya purana yaar bhai toh bhi not: nahi nahin bahut kya kaise and: aur lekin
        remark: bhool* bhul* galat sahi kamzor yaad gaya kaam""",
    "bn": """label: পাসওয়ার্ড is: হলো হল হচ্ছে ছিল set: বদলে পরিবর্তন করে~ করেছি দিয়েছি রেখেছি my: আমার আমাদের এই
        skip: আমি এখন আজ গতকাল নতুন পুরনো আবার not: না নেই খুব কী কি কীভাবে and: এবং কিন্তু আর remark: ভুল~ দুর্বল সঠিক
        নিরাপদ সহজ ছোট গেছি মনে কাজ রিসেট""",
    "ta": """label: கடவுச்சொல் is: ஆகும் set: மாற்ற* வைத்த* as: என என்று ஆக my: என் எனது என்னுடைய skip: நான் இப்போது
        இன்று நேற்று புதிய பழைய not: இல்லை மிகவும் எப்படி என்ன and: ஆனால் remark: மறந்* தவற* பலவீன* பாதுகாப்* வேலை
        *வில்லை""",
    "te": """label: పాస్‌వర్డ్ set: మార్చ* పెట్ట* as: గా అని my: నా మా skip: నేను ఇప్పుడు ఈరోజు నిన్న కొత్త పాత
        not: లేదు కాదు చాలా ఎలా ఏమిటి and: కానీ remark: మర్చి* మరచి* తప్పు బలహీన* సురక్షిత* పని* *లేదు""",
}


def by_role(language: str) -> dict[str, list[str]]:
    parts = re.split(r"(\w+):", GRAMMARS[language])
    return {role: words.split() for role, words in zip(parts[1::2], parts[2::2], strict=True)}


def in_all(role: str) -> str:
    return " ".join(word for language in GRAMMARS for word in by_role(language).get(role, ()))
