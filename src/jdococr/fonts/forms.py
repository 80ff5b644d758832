"""The forms that print used before 1946: old kanji, and variant kana (hentaigana)."""

import unicodedata

# Each pair is a new form and then its old form. Forms that Unicode normalises to the new one are not listed.
_PAIRS = (
    "亜亞悪惡圧壓囲圍医醫為爲栄榮営營駅驛円圓塩鹽応應桜櫻仮假価價画畫会會絵繪拡擴覚覺学學楽樂巻卷勧勸関關観觀気氣帰歸"
    "旧舊拠據挙擧区區径徑経經継繼軽輕芸藝欠缺県縣剣劍険險検檢権權験驗厳嚴広廣鉱鑛号號国國済濟雑雜参參蚕蠶残殘糸絲歯齒"
    "児兒辞辭実實写寫釈釋寿壽収收従從処處将將称稱証證乗乘条條状狀畳疊触觸真眞尽盡図圖随隨数數声聲静靜専專浅淺戦戰銭錢"
    "争爭総總蔵藏属屬続續体體対對帯帶台臺滝瀧沢澤担擔単單団團断斷遅遲昼晝虫蟲庁廳聴聽鉄鐵点點転轉伝傳灯燈当當党黨独獨"
    "読讀売賣発發髪髮浜濱払拂仏佛辺邊変變弁辯宝寶豊豐万萬満滿訳譯薬藥与與予豫余餘様樣来來乱亂覧覽竜龍両兩礼禮霊靈齢齡"
    "恋戀労勞湾灣壱壹隠隱衛衞鋭銳悦悅閲閱縁緣艶艷欧歐殴毆奥奧横橫温溫穏穩壊壞懐懷概槪殻殼岳嶽渇渴陥陷寛寬歓歡缶罐巌巖"
    "顔顏亀龜偽僞戯戲犠犧虚虛峡峽挟挾狭狹郷鄕暁曉駆驅勲勳薫薰茎莖恵惠掲揭渓溪蛍螢鶏鷄撃擊倹儉圏圈献獻顕顯戸戶呉吳娯娛"
    "効效恒恆黄黃黒黑砕碎斎齋剤劑歳歲桟棧惨慘賛贊湿濕舎舍渋澁獣獸縦縱粛肅緒緖叙敍尚尙奨奬焼燒渉涉剰剩浄淨壌壤嬢孃譲讓"
    "醸釀嘱囑寝寢慎愼粋粹酔醉穂穗髄髓枢樞瀬瀨青靑斉齊清淸税稅窃竊摂攝説說絶絕践踐潜潛繊纖禅禪双雙壮壯荘莊捜搜挿插巣巢"
    "曽曾痩瘦装裝騒騷増增臓臟即卽堕墮滞滯択擇脱脫胆膽弾彈痴癡鋳鑄徴徵勅敕鎮鎭逓遞盗盜稲稻徳德届屆内內弐貳悩惱脳腦覇霸"
    "拝拜廃廢麦麥抜拔晩晚蛮蠻秘祕瓶甁併倂並竝餅餠歩步舗舖没沒翻飜毎每黙默弥彌誉譽揺搖謡謠遥遙頼賴猟獵緑綠涙淚塁壘励勵"
    "戻戾暦曆歴歷錬鍊炉爐郎郞楼樓録錄産產彦彥姫姬飲飮教敎既旣研硏頬頰填塡剥剝呑吞唖啞噛嚙掴摑掻搔繋繫蝉蟬蝋蠟醤醬鴎鷗"
    "麺麵侠俠倶俱嘘噓屏屛焔焰祷禱莱萊蒋蔣躯軀顛顚溌潑醗醱鹸鹼麹麴繍繡箪簞騨驒涜瀆屡屢嚢囊篭籠桧檜壷壺鴬鶯諌諫頚頸薮藪"
    "蝿蠅潅灌撹攪侭儘尭堯槙槇聡聰穣穰祢禰迩邇砺礪砿礦蛎蠣梼檮鯵鰺賎賤涛濤"
)
OLD_FORMS = dict(zip(_PAIRS[::2], _PAIRS[1::2], strict=True))
# These are the variant kana that the type founders of the Meiji era cast, by the last digits of their code points.
_CAST = {
    "あ": "004",
    "え": "001",
    "お": "014 015",
    "か": "019 01A",
    "き": "02A 026",
    "け": "033 032 034",
    "こ": "038",
    "さ": "03F",
    "し": "048 045",
    "す": "04E 04F 051",
    "せ": "052",
    "そ": "05A",
    "た": "060 05F",
    "つ": "06A 06D",
    "て": "073",
    "と": "07B",
    "な": "081 082",
    "に": "08B 08C 087",
    "ね": "092 098",
    "の": "099 09B 09C",
    "は": "09E 0A6 0A3",
    "ひ": "0AF",
    "ふ": "0B1",
    "へ": "0B6",
    "ほ": "0BB 0C0",
    "ま": "0C4 0C5",
    "み": "0C9",
    "め": "0D4",
    "も": "0DA 0D9",
    "ゆ": "0E5",
    "よ": "0EB",
    "ら": "0F0",
    "り": "0F6 0F2",
    "る": "0FB 0FC",
    "れ": "100 0FE",
    "わ": "10B 10C",
    "を": "11A 11C",
}
_VOICED = "\u3099"
VARIANT_KANA = {kana: [chr(0x1B000 + int(code, 16)) for code in codes.split()] for kana, codes in _CAST.items()}
VARIANT_KANA |= {
    voiced: [variant + _VOICED for variant in variants]
    for kana, variants in VARIANT_KANA.items()
    if len(voiced := unicodedata.normalize("NFC", kana + _VOICED)) == 1
}
# A transcription writes each variant as the ordinary hiragana.
ORDINARY_KANA = {variant: kana for kana, variants in VARIANT_KANA.items() for variant in variants}
TO_OLD_FORMS = str.maketrans(OLD_FORMS | dict(zip("っゃゅょッャュョ", "つやゆよツヤユヨ", strict=True)))
TO_KATAKANA = {code: code + 0x60 for code in (*range(ord("ぁ"), ord("ゖ") + 1), ord("ゝ"), ord("ゞ"))}
