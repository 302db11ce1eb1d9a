#include "common/checkpoints/face_checkpoints.h"

#include "common/checkpoints/e4e_layout.h"
#include "common/checkpoints/stylegan_layout.h"
#include "common/errors/phrases.h"

namespace likeness {

absl::StatusOr<FaceCheckpoint> CheckFaceCheckpoint(const v1::Model& model, Context& context) {
  const ModelFiles files = FilesOf(model, context);
  ASSIGN_OR_RETURN(const StyleGan gan, ReadStyleGan(files, context));
  const std::string generator = absl::StrCat("a StyleGAN2 generator of ", gan.side(), " px, with ",
                                             Counted(std::ssize(gan.mapping), "mapping layer"),
                                             " and a W+ of ", gan.rows(), " × ", gan.units());
  FaceCheckpoint checkpoint{"StyleGAN2", absl::StrCat("It loads as ", generator, ".")};
  if (model.architecture() == kEncoderArchitecture) {
    ASSIGN_OR_RETURN(const EncoderLayout encoder, CheckEncoder(files, gan));
    checkpoint.architecture = encoder.name();
    checkpoint.finding =
        absl::StrCat("It loads as the encoder ", encoder.name(), ", and as ", generator, ".");
  }
  if (!gan.layers[0].noise.defined()) {
    checkpoint.notes.emplace_back("It stores no noise, so Likeness draws a fixed one of its own.");
  }
  return checkpoint;
}

}  // namespace likeness
