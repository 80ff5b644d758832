# @package _global_
# The recipe of the built-in reader's weights. It takes about an hour on one CPU core with bf16.
# First run `jdococr fonts`, and install from Debian:
#   fonts-oradano-mincho-gsrr fonts-dejima-mincho fonts-noto-cjk fonts-baekmuk fonts-arphic-bsmi00lp fonts-ipamj-mincho
#   fonts-hanazono fonts-ipaexfont-mincho fonts-horai-umefont fonts-motoya-l-cedar fonts-texgyre mecab-naist-jdic-eucjp
# In the working folder, run `npm install @fontsource/noto-serif-hentaigana@5.3.0`, put works from Aozora Bunko in
# aozora/, and put modern prose in modern/. docs/reader.md says which texts the shipped weights had.
start: scratch
texts: [aozora, modern]
detector: {steps: 5600, batch: 8, lr: 0.004}
recogniser: {steps: 8000, batch: 36, lr: 0.004}
language:
  texts: [aozora]
  words: [/usr/share/mecab/dic/naist-jdic-eucjp/naist-jdic.csv]
faces:
  old:
    - /usr/share/fonts/truetype/oradano-mincho/OradanoGSRR.ttf
    - /usr/share/fonts/truetype/dejima-mincho/dejima-mincho-r227.ttf
    # Korean and traditional Chinese faces keep the shapes that Japanese type had before 1946.
    - /usr/share/fonts/opentype/noto/NotoSerifCJK-Regular.ttc#1
    - /usr/share/fonts/opentype/noto/NotoSerifCJK-Bold.ttc#1
    - /usr/share/fonts/truetype/baekmuk/batang.ttf
    - /usr/share/fonts/truetype/arphic-bsmi00lp/bsmi00lp.ttf
    - /usr/share/fonts/truetype/ipamj/ipamjm.ttf
    - /usr/share/fonts/truetype/hanazono/HanaMinA.ttf
  mincho:
    - /usr/share/fonts/opentype/ipaexfont-mincho/ipaexm.ttf
    - /usr/share/fonts/truetype/ipamj/ipamjm.ttf
    - /usr/share/fonts/truetype/horai-umefont/ume-tmo3.ttf
    - /usr/share/fonts/opentype/noto/NotoSerifCJK-Regular.ttc
    - /usr/share/fonts/opentype/noto/NotoSerifCJK-Bold.ttc
  gothic:
    - /usr/share/fonts/truetype/horai-umefont/ume-tgo4.ttf
    - /usr/share/fonts/truetype/horai-umefont/ume-tgo5.ttf
    - /usr/share/fonts/opentype/noto/NotoSansCJK-Bold.ttc
    - /usr/share/fonts/truetype/motoya-l-cedar/MTLc3m.ttf
  latin:
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyreschola-regular.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyreschola-bold.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyretermes-regular.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyretermes-italic.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyretermes-bold.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyreheros-regular.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyreheros-bold.otf
    - /usr/share/texmf/fonts/opentype/public/tex-gyre/texgyrepagella-regular.otf
  variant_kana:
    - /usr/share/fonts/truetype/ipamj/ipamjm.ttf
    - /usr/share/fonts/truetype/hanazono/HanaMinA.ttf
    - node_modules/@fontsource/noto-serif-hentaigana/files/noto-serif-hentaigana-kana-extended-400-normal.woff
    - node_modules/@fontsource/noto-serif-hentaigana/files/noto-serif-hentaigana-kana-extended-700-normal.woff
