title: Which network sees 30 drawings as simulated participants do?
description: >
  A demonstration. The networks are real and pretrained, but the 20 participants are simulated:
  each weighs a drawing's kind, whether it shows a living thing, and its colour, and adds noise.
  The Kind and Colour models are thus parts of the recipe. Nothing here is evidence about people.
stimuli: images
data: simulated_participants.csv
models:
  DINOv2: dinov2-small
  ResNet-50: resnet50
  Pixels: {model: pixels, distance: correlation}
  Kind: {attribute: kind, stimuli: drawings.csv}
  Colour: {attribute: colour, stimuli: drawings.csv}
