#include "centre_loss.hpp"

namespace detector {

using namespace sluice;

namespace {

Tensor floats(const Tensor& x) { return to(x, SLUICE_FLOAT32); }
Tensor square(const Tensor& x) { return x * x; }
Tensor complement(const Tensor& x) { return call<"aten::rsub.Scalar">(x, 1); }
Tensor not_below(const Tensor& x, double least) { return call<"aten::clamp_min">(x, least); }
/// [samples, rows, height] and [samples, rows, width] to [samples, rows, cells].
Tensor over_grid(const Tensor& down, const Tensor& across) {
  return flatten(unsqueeze(down, 3) * unsqueeze(across, 2), 2);
}

/// The labels along one axis of the grid. Each tensor is [samples, rows, cells along it].
struct Profile {
  Profile(const Tensor& targets, int64_t axis, int64_t cells) {
    const Tensor from = columns_of(targets, axis, 1) / Cells::side;
    const Tensor until = columns_of(targets, axis + 2, 1) / Cells::side;
    const Tensor places = counting(cells, targets.device());
    const Tensor centre = call<"aten::clamp">(call<"aten::floor">((from + until) / 2), 0, cells - 1);
    const Tensor spread = not_below((until - from) / 8, 0.4);
    // Tiny values would make denormal products, which are slow.
    bell = call<"aten::exp">(not_below(square((places - centre) / spread) * -0.5, -20));
    covers = floats(call<"aten::gt.Tensor">(places + 1, from) * call<"aten::lt.Tensor">(places, until));
  }

  Tensor bell;  ///< 1 in the cell of the centre
  Tensor covers;
};

/// Of two sets of [samples, 4, cells].
Tensor generalized_iou(const Tensor& a, const Tensor& b) {
  const auto corner = [](const Tensor& boxes, int64_t first) { return call<"aten::narrow">(boxes, 1, first, 2); };
  const auto area = [](const Tensor& from, const Tensor& until) {
    const Tensor sides = not_below(until - from, 0);
    return call<"aten::select.int">(sides, 1, 0) * call<"aten::select.int">(sides, 1, 1);
  };
  const Tensor shared =
      area(call<"aten::maximum">(corner(a, 0), corner(b, 0)), call<"aten::minimum">(corner(a, 2), corner(b, 2)));
  const Tensor hull =
      area(call<"aten::minimum">(corner(a, 0), corner(b, 0)), call<"aten::maximum">(corner(a, 2), corner(b, 2))) + 1e-6;
  const Tensor either = area(corner(a, 0), corner(a, 2)) + area(corner(b, 0), corner(b, 2)) - shared + 1e-6;
  return (shared / either) - ((hull - either) / hull);
}

}  // namespace

Losses centre_loss(const Cells& cells, const Tensor& targets) {
  constexpr double weight_of_boxes = 4;
  const Profile across(targets, 0, cells.logits.size(3));
  const Profile down(targets, 1, cells.logits.size(2));
  const Tensor labels = columns_of(targets, 4, 1);
  const Tensor is_instance = floats(call<"aten::ge.Scalar">(labels, 0));
  const Tensor is_crowd = floats(call<"aten::eq.Scalar">(labels, int64_t{SLUICE_NO_LABEL}));

  // Each cell belongs to the label whose bell is highest there. Products here are spelt out, since a matrix product
  // could be given to bfloat16, which is too coarse for places.
  const Tensor bells = over_grid(down.bell * is_instance, across.bell);
  const std::vector<Tensor> owner = call_all<"aten::max.dim">(bells, 1);
  const Tensor height = unsqueeze(owner[0], 1);
  const Tensor owned = call<"aten::transpose.int">(rows_at(targets, owner[1]), 1, 2);
  const Tensor claims = bells * call<"aten::ge.Tensor">(bells, not_below(height, 0.05));
  const Tensor shares = claims / not_below(unsqueeze(sum(claims, 2), 2), 1e-6);
  const Tensor misfit = complement(generalized_iou(cells.boxes, call<"aten::narrow">(owned, 1, 0, 4)));
  const Tensor of_places = sum(shares * unsqueeze(misfit, 1), 2) * weight_of_boxes;

  const Tensor logits = flatten(cells.logits, 2);
  const Tensor classes = unsqueeze(counting(logits.size(1), logits.device()), 1);
  const Tensor heat = height * equal_to(call<"aten::narrow">(owned, 1, 4, 1), classes);
  const Tensor in_crowd = unsqueeze(call<"aten::amax">(over_grid(down.covers * is_crowd, across.covers), 1), 1);
  const Tensor chance = call<"aten::sigmoid">(logits);
  const Tensor at_centres =
      sum(call<"aten::ge.Scalar">(heat, 1) * square(complement(chance)) * call<"aten::softplus">(logits * -1), 1);
  const Tensor elsewhere =
      square(square(complement(heat))) * complement(in_crowd) * square(chance) * call<"aten::softplus">(logits);

  const Tensor count = not_below(sum(flatten(is_instance, 1), 1), 1);
  return {.of_samples = (sum(at_centres, 1) + sum(flatten(elsewhere, 1), 1) + sum(of_places, 1)) / count,
          .of_boxes = detach(of_places) + sum(call<"aten::ge.Scalar">(bells, 1) * unsqueeze(detach(at_centres), 1), 2)};
}

}  // namespace detector
