# @package _global_
# The weights that come with jdococr are made in two steps. The second teaches the detector to pass over covers:
#   jdococr finder recipe=figures/shipped out=first
#   jdococr finder recipe=figures/shipped start=first/model seed=3 books.pages=5000 books.covers=0.08 \
#       detector.steps=1200 detector.lr=2e-4 classifier.steps=0 out=second
# First run `jdococr fonts`, and install from Debian:
#   openclipart-png fonts-ebgaramond fonts-gotico-antiqua fonts-blankenburg fonts-kouzan-mouhitsu fonts-aoyagi-soseki
#   fonts-noto-core fonts-dejavu-core fonts-symbola
start: scratch
detector: {steps: 9000, batch: 8, lr: 0.002}
classifier: {steps: 4500, batch: 64, lr: 0.003}
books:
  pages: 24000
  covers: 0
  fonts:
    - /usr/share/fonts/opentype/ebgaramond
    - /usr/share/fonts/opentype/gotico-antiqua
    - /usr/share/fonts/truetype/blankenburg
    - /usr/share/fonts/truetype/kouzan-mouhitsu
    - /usr/share/fonts/truetype/aoyagi-soseki
    - /usr/share/fonts/truetype/ancient-scripts
    - /usr/share/fonts/truetype/dejavu/DejaVuSerif-Bold.ttf
    - /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf
    - /usr/share/fonts/truetype/noto/NotoMusic-Regular.ttf
    - /usr/share/fonts/truetype/noto/NotoSerif-Regular.ttf
    - /usr/share/fonts/truetype/noto/NotoSerif-Italic.ttf
    - /usr/share/fonts/truetype/noto/NotoSans-Bold.ttf
  pictures:
    - /usr/share/openclipart/png/animals
    - /usr/share/openclipart/png/buildings
    - /usr/share/openclipart/png/containers
    - /usr/share/openclipart/png/education
    - /usr/share/openclipart/png/electronics
    - /usr/share/openclipart/png/food
    - /usr/share/openclipart/png/geography
    - /usr/share/openclipart/png/office
    - /usr/share/openclipart/png/people
    - /usr/share/openclipart/png/plants
    - /usr/share/openclipart/png/recreation
    - /usr/share/openclipart/png/science
    - /usr/share/openclipart/png/tools
    - /usr/share/openclipart/png/transportation
    - /usr/share/openclipart/png/unsorted
