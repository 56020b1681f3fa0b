"""segment-anything's ViT-B encoder at work on request, in a process that has none of our settings. See `timing.py`."""

import torch
import torch.nn.functional as F
from segment_anything import build_sam_vit_b
from timing import serve


class Peer:
    def load(self, side, file):
        """Writes its random `state` and the `pixels` that it will encode."""
        torch.manual_seed(0)
        self.encoder, self.pixels = build_sam_vit_b().image_encoder.requires_grad_(False), torch.randn(1, 3, side, side)
        for name, parameter in self.encoder.named_parameters():
            if "pos" in name:  # They start at zero.
                parameter.normal_(std=0.2)
        torch.save({"state": self.encoder.state_dict(), "pixels": self.pixels}, file)
        table = F.interpolate(self.encoder.pos_embed.permute(0, 3, 1, 2), side // 16, mode="bicubic")
        self.encoder.pos_embed.data = table.permute(0, 2, 3, 1).contiguous()

    @torch.no_grad()
    def inference(self):
        self.embedding = self.encoder(self.pixels)

    def write_embedding(self, file):
        torch.save(self.embedding, file)


if __name__ == "__main__":
    serve(Peer())
