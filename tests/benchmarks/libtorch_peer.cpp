// The reference models in LibTorch, written the ordinary way. Usage: libtorch_peer mlp|cnn FOLDER_OF_UNPACKED_IDX_FILES
// For each number on standard input, it trains that many steps and prints the milliseconds per step.
#include <torch/torch.h>

#include <chrono>
#include <iostream>

namespace {

namespace nn = torch::nn;

nn::Sequential make_model(std::string_view name) {
  if (name == "mlp") {
    return nn::Sequential(nn::Flatten(), nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 128), nn::ReLU(),
                          nn::Linear(128, 100), nn::ReLU(), nn::Linear(100, 10));
  }
  const auto conv = [](int64_t from, int64_t to) { return nn::Conv2d(nn::Conv2dOptions(from, to, 3).padding(1)); };
  return nn::Sequential(conv(1, 16), nn::BatchNorm2d(16), nn::ReLU(), nn::MaxPool2d(2), conv(16, 32),
                        nn::BatchNorm2d(32), nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(), nn::Linear(32 * 7 * 7, 128),
                        nn::ReLU(), nn::Linear(128, 10));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  nn::Sequential model = make_model(argv[1]);
  torch::optim::Adam optimizer(model->parameters(), 0.001);
  const auto loader =
      torch::data::make_data_loader(torch::data::datasets::MNIST(argv[2]).map(torch::data::transforms::Stack<>()), 64);
  auto batch = loader->begin();
  for (int steps = 0; std::cin >> steps;) {
    const auto start = std::chrono::steady_clock::now();
    for (int step = 0; step < steps; ++step) {
      optimizer.zero_grad();
      nn::functional::cross_entropy(model->forward(batch->data), batch->target).backward();
      optimizer.step();
      if (++batch == loader->end()) batch = loader->begin();
    }
    std::cout << std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / steps
              << '\n'
              << std::flush;
  }
}
