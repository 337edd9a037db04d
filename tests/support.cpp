#include "support.hpp"

#include "plugins/host_table.hpp"
#include "terminal/messages.hpp"
#include "training/train.hpp"

namespace sluice {

Config config_of(const Json& given) {
  Json plain{{"signals", Json::array()}, {"optimizations", Json::array()}};
  plain.update(given);
  return resolve_config(plain, {"test", fs::current_path(), {}}, {},
                        {install_prefix() / "test_plugins/simulated_device"});
}

void train_into(const RunFolder& folder, const Json& given) {
  Session session(config_of(given), Placement());
  Ranks alone(Placement(), session.run.device);
  train(session, alone, {folder});
}

}  // namespace sluice

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  sluice::install_host_table();
  sluice::silence_notes();
  return RUN_ALL_TESTS();
}
