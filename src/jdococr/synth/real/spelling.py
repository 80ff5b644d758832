"""Numerals, old character forms, rare kanji and made-up readings."""

import random
import re

from jdococr.fonts.jis import jis_characters
from jdococr.synth.elements.captions import full_width, in_kanji

_NEW_AND_OLD = (
    "亜亞悪惡圧壓囲圍医醫為爲栄榮営營駅驛円圓塩鹽応應桜櫻仮假価價画畫会會絵繪拡擴覚覺学學楽樂巻卷勧勸関關観觀気氣帰歸"
    "旧舊拠據挙擧区區径徑経經継繼軽輕芸藝欠缺県縣剣劍険險検檢権權験驗厳嚴広廣鉱鑛号號国國済濟雑雜参參蚕蠶残殘糸絲歯齒"
    "児兒辞辭実實写寫釈釋寿壽収收従從処處将將称稱証證乗乘条條状狀畳疊触觸真眞尽盡図圖随隨数數声聲静靜専專浅淺戦戰銭錢"
    "争爭総總蔵藏属屬続續体體対對帯帶台臺滝瀧沢澤担擔単單団團断斷遅遲昼晝虫蟲庁廳聴聽鉄鐵点點転轉伝傳灯燈当當党黨独獨"
    "読讀売賣発發髪髮浜濱払拂仏佛辺邊変變弁辯宝寶豊豐万萬満滿訳譯薬藥与與予豫余餘様樣来來乱亂覧覽竜龍両兩礼禮霊靈齢齡"
    "恋戀労勞湾灣"
)
_OLD = str.maketrans(_NEW_AND_OLD[::2] + "っゃゅょ", _NEW_AND_OLD[1::2] + "つやゆよ")
_KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
# Rare kanji are the variant forms that names use, and the second level of JIS X 0208.
_NAME_VARIANTS = "髙﨑𠮷邊邉齋齊濱澤廣國嶋嶌冨眞德瀨栁槇彌檜龜壽惠禮"
_RARE = jis_characters(range(0xD0, 0xF4))
_SURNAMES, _GIVEN = "山田川本中村井上木林原野藤橋島松", "一夫子郎美雄代男治江"
_SYLLABLES = (
    "か き く け こ さ し す せ そ た ち つ て と な の は ひ ふ ほ ま み も や よ ら り わ が ぎ ご じ ぶ"
    " かん こう せい しん しょう じょう とう たい きゅう りょう あ い う お"
)
_IROHA = "イロハニホヘトチリヌルヲワカヨタレソツネ"
KANJI_WORD = re.compile(r"(?<![一-鿿々])[一-鿿][一-鿿々]{0,3}(?![一-鿿々])")


def to_old_forms(text: str, katakana: bool) -> str:
    old = text.translate(_OLD).replace("ている", "てゐる").replace("という", "といふ").replace("よう", "やう")
    return old.translate(_KATAKANA) if katakana else old


def rare_name(rng: random.Random) -> str:
    rare = rng.choice(_NAME_VARIANTS), rng.choice(_RARE)
    return f"{rng.choice(_SURNAMES)}{rare[0]}"[:: rng.choice([1, -1])] + f"　{rare[1]}{rng.choice(_GIVEN)}"


def fake_reading(word: str, rng: random.Random) -> str:
    """Return kana that look like a reading of the word. The true reading would need a dictionary."""
    return "".join(rng.choices(_SYLLABLES.split(), k=2 * len(word)))[: rng.randint(len(word), 2 * len(word))]


def numeral(style: str, number: int) -> str:
    """Return the label of a list item, for a number from 1 to 20."""
    return {
        "article": f"第{in_kanji(number)}条",
        "part": f"第{in_kanji(number)}",
        "kanji": in_kanji(number),
        "digit": full_width(number),
        "bracketed": chr(ord("⑴") + number - 1),
        "brackets": f"（{full_width(number)}）",
        "iroha": _IROHA[number - 1],
        "circled": chr(ord("①") + number - 1),
    }.get(style, style)
