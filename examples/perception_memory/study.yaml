title: Do visual and semantic models predict simulated raters' perception and memory?
description: >
  The analyses of the five experiments of Shoham, Grosbard, Patashnik, Cohen-Or and Yovel (2024),
  on drawings. The networks are real and pretrained, but the raters are simulated: each task's raters
  weigh the items' looks and the facts about them by a recipe. Nothing here is evidence about people.

steps:
  faces: {import: {content: stimuli, files: familiar/images, attributes: familiar/facts.csv}}
  strangers: {import: {content: stimuli, files: unfamiliar/images}}
  objects: {import: {content: stimuli, files: objects/images, attributes: objects/facts.csv}}

  # The paper has a VGG-16 that was trained on faces (`model: vggface2`, once you have added its
  # weights) and 15 photos of each face. It trains with `train_from: fc6`, `batch_size: 1` and
  # the usual rate, and aligns all photos of faces with `align: box` and `several_faces: weighted`.
  VGG-16 learns the familiar faces:
    fine-tune:
      stimuli: familiar/photos
      model: vgg16
      train_from: fc7
      batch_size: 12
      learning_rate: 0.0003
  Visual: {rdm: {features: {embed: {stimuli: faces, model: VGG-16 learns the familiar faces}}}}
  Visual-semantic: {rdm: {features: {embed: {stimuli: faces, model: clip}}}}
  # SGPT's network and pooling, at a tenth of its size. The paper's is `model: sgpt` (5 GB).
  Semantic:
    rdm:
      features:
        embed:
          <<: &sgpt {model: EleutherAI/gpt-neo-125m, layer: weighted_mean}
          stimuli: faces
  Gender: {rdm: {stimuli: faces, attribute: gender}}
  Occupation: {rdm: {stimuli: faces, attribute: occupation}}
  Age: {rdm: {stimuli: faces, attribute: age}}

  1A ratings in perception:
    ratings: &familiar
      <<: &scale {higher_is: dissimilar, scale_min: 1, scale_max: 6, min_rt: 200ms, max_rt: 30s}
      trials: familiar/perception.csv
      stimuli: faces
      familiarity: familiar/known.csv
      unknown_share: 0.3
  1A ratings in memory:
    ratings: {<<: *familiar, trials: familiar/memory.csv}
  1A models and mean ratings with one another:
    compare:
      rdms:
        Visual: Visual
        Visual-semantic: Visual-semantic
        Semantic: Semantic
        Perception: &perception 1A ratings in perception
        Memory: &memory 1A ratings in memory
      average_over: participant
      measure: pearson
      permutations: 10000
      resamples: 1000
  1A correlations in perception:
    evaluate: &correlate
      data: *perception
      models: &models [Visual, Visual-semantic, Semantic]
      measure: pearson
      fisher_z: true
      tails: two
      correction: fdr
      heat_maps: false
  1A correlations in memory:
    evaluate: {<<: *correlate, data: *memory}
  1A ANOVA of correlations:
    anova: &by-task
      tables:
        perception: 1A correlations in perception.participants
        memory: 1A correlations in memory.participants
      label_factors: task
      between: task
      within: model
      error_model: univariate  # Pools the repeated measures in post-hoc tests, as the paper does.
      group_variances: pooled  # The paper's F.
  1A partial correlations in perception:
    evaluate: &partial {<<: *correlate, partial: true}
  1A partial correlations in memory:
    evaluate: {<<: *partial, data: *memory}
  1A ANOVA of partial correlations:
    anova:
      <<: *by-task
      tables:
        perception: 1A partial correlations in perception.participants
        memory: 1A partial correlations in memory.participants
  1A memory without gender:
    evaluate: {<<: *partial, data: *memory, covariates: [Gender]}
  1A memory without gender and occupation:
    evaluate: {<<: *partial, data: *memory, covariates: [Gender, Occupation]}
  1A memory without all three:
    evaluate: {<<: *partial, data: *memory, covariates: [Gender, Occupation, Age]}
  1A perception without all three:
    evaluate: {<<: *partial, covariates: [Gender, Occupation, Age]}
  1A regression in perception:
    regress: {data: *perception, models: *models}
  1A regression in memory:
    regress: {data: *memory, models: *models}
  1A map of perception:
    layout: {rdm: *perception, stimuli: faces, colour_by: gender}
  1A map of memory:
    layout: {rdm: *memory, stimuli: faces, colour_by: occupation}

  # Experiment 1B: other raters judge faces that were generated from each model's embeddings.
  1B faces from the visual model:
    ratings: {<<: *scale, trials: generated/from_visual.csv}
  1B faces from the visual-semantic model:
    ratings: {<<: *scale, trials: generated/from_visual_semantic.csv}
  1B recognition of generated faces:
    accuracy: {trials: generated/recognition.csv}
  1B generated faces as models of perception:
    evaluate: &generated
      <<: *correlate
      models: &rated
        Visual: 1B faces from the visual model.mean
        Visual-semantic: 1B faces from the visual-semantic model.mean
  1B generated faces as models of memory:
    evaluate: {<<: *generated, data: *memory}
  1B ANOVA of model, source and task:
    anova:
      tables:
        perception/embeddings: 1A correlations in perception.participants
        memory/embeddings: 1A correlations in memory.participants
        perception/generated: 1B generated faces as models of perception.participants
        memory/generated: 1B generated faces as models of memory.participants
      where: model!=Semantic
      label_factors: [task, source]
      group_variances: pooled
      between: task
      within: [model, source]
      error_model: univariate
  1B regression of memory on generated faces:
    regress: {data: *memory, models: *rated}

  # Experiment 2: unfamiliar faces.
  2 ratings of unfamiliar faces:
    ratings: {<<: *scale, trials: unfamiliar/perception.csv, stimuli: strangers}
  2 partial correlations:
    evaluate:
      <<: *partial
      data: 2 ratings of unfamiliar faces
      models: &unfamiliar
        Visual: {rdm: {features: {embed: {stimuli: strangers, model: vgg16}}}}
        Visual-semantic: {rdm: {features: {embed: {stimuli: strangers, model: clip}}}}
  2 partial correlations for familiar faces:
    evaluate: {<<: *partial, models: [Visual, Visual-semantic]}
  2 ANOVA of familiarity:
    anova:
      <<: *by-task
      tables:
        familiar: 2 partial correlations for familiar faces.participants
        unfamiliar: 2 partial correlations.participants
      label_factors: faces
      between: faces
  2 regression:
    regress: {data: 2 ratings of unfamiliar faces, models: *unfamiliar}

  # Experiment 3: judgements of meaning, from images and from names.
  3 ratings of images:
    ratings: {<<: *familiar, trials: familiar/meaning_of_images.csv}
  3 ratings of names:
    ratings: {<<: *familiar, trials: familiar/meaning_of_names.csv}
  3 partial correlations for images:
    evaluate: {<<: *partial, data: 3 ratings of images}
  3 partial correlations for names:
    evaluate: {<<: *partial, data: 3 ratings of names}
  3 ANOVA:
    anova:
      <<: *by-task
      tables:
        images: 3 partial correlations for images.participants
        names: 3 partial correlations for names.participants
  3 regression for names:
    regress: {data: 3 ratings of names, models: *models}

  # Experiment 4: objects.
  4 ratings in perception:
    ratings: {<<: *scale, trials: objects/perception.csv, stimuli: objects}
  4 ratings in memory:
    ratings: {<<: *scale, trials: objects/memory.csv, stimuli: objects}
  4 partial correlations in perception:
    evaluate: &objects
      <<: *partial
      data: 4 ratings in perception
      models: &object-models
        Visual: {rdm: {features: {embed: {stimuli: objects, model: vgg16}}}}
        Visual-semantic: {rdm: {features: {embed: {stimuli: objects, model: clip}}}}
        Semantic: {rdm: {features: {embed: {<<: *sgpt, stimuli: objects}}}}
  4 partial correlations in memory:
    evaluate: {<<: *objects, data: 4 ratings in memory}
  4 ANOVA:
    anova:
      <<: *by-task
      tables:
        perception: 4 partial correlations in perception.participants
        memory: 4 partial correlations in memory.participants
  4 regression in perception:
    regress: {data: 4 ratings in perception, models: *object-models}
  4 regression in memory:
    regress: {data: 4 ratings in memory, models: *object-models}
  4 map of perception:
    layout: {rdm: 4 ratings in perception, stimuli: objects, method: mds}

  # What comes before such experiments.
  Which 20 of 40 candidates tell the models apart:
    select:
      rdms:
        Visual: {rdm: {features: {embed: {stimuli: candidates/images, model: vgg16}}}}
        Semantic: {rdm: {features: {embed: {<<: *sgpt, stimuli: candidates/facts.csv}}}}
      count: 20
  Which objects CLIP can name:
    familiarity: {stimuli: objects, model: clip, prompt: "a drawing of a {}"}
  How well VGG-16 verifies identity:
    verify: {features: {embed: {stimuli: familiar/photos, model: vgg16}}, stimuli: familiar/photos}
