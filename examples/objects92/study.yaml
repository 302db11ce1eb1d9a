title: Which network sees objects as people do?
description: >
  92 object images (Kriegeskorte et al. 2008), arranged by similarity by 16 people (Mur et al. 2013).
stimuli: images
data: 92_behavRDMs.mat
models:
  DINOv2: dinov2-small
  ResNet-50: resnet50
  ViT: vit-b16
  Pixels: {model: pixels, distance: correlation}
  Category: {attribute: category, stimuli: categories.csv}
evaluate: {measure: rho-a}
