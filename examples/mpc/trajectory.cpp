#include "trajectory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cart_pole.h"

namespace mpc {

std::string as_csv(const Trajectory& trajectory) {
  std::string text = "time,position,angle,velocity,spin,force\n";
  for (const Moment& at : trajectory) {
    text += fmt::format("{:.2f},{:.9g},{:.9g},{:.9g},{:.9g},{:.9g}\n", at.time, at.position, at.angle, at.velocity,
                        at.spin, at.force);
  }
  return text;
}

std::string as_text(const Trajectory& trajectory) {
  // A character is twice as high as it is wide.
  constexpr int64_t frames = 8, reach = 3, width = 4 * reach + 1;
  std::vector<std::string> rows(2 * reach + 1, std::string(frames * width, ' '));
  rows[reach].assign(frames * width, '-');
  std::string times, positions;
  for (int64_t frame = 0; frame < frames; ++frame) {
    // The frames are closer at the start, where more happens.
    const double share = std::pow(static_cast<double>(frame) / (frames - 1), 1.7);
    const Moment& at = trajectory[std::lround(share * static_cast<double>(trajectory.size() - 1))];
    const int64_t middle = frame * width + width / 2;
    rows[reach].replace(middle - 1, 3, "[_]");
    for (int along = 1; along <= reach; ++along) {
      const int64_t row = reach - std::lround(along * std::cos(at.angle));
      rows[row][middle + std::lround(2 * along * std::sin(at.angle))] = along == reach ? 'O' : '*';
    }
    times += fmt::format("{:^{}}", fmt::format("{:.2f} s", at.time), width);
    positions += fmt::format("{:^{}}", fmt::format("{:+.2f} m", at.position), width);
  }
  std::string text;
  for (const std::string& row : rows) text += row + '\n';
  return text + times + '\n' + positions + '\n';
}

std::string as_svg(const Trajectory& trajectory) {
  // In centimetres, with y downward.
  const double length = 100 * pole_length, seconds = time_step * static_cast<double>(trajectory.size());
  double reach = 0;
  std::string poles, tips, places, angles;
  for (const Moment& at : trajectory) {
    const double x = 100 * at.position, tip_x = x + length * std::sin(at.angle), tip_y = -length * std::cos(at.angle);
    const char* separator = places.empty() ? "" : ";";
    reach = std::max(reach, std::abs(x) + length + 10);
    poles += fmt::format("M{:.1f},0 L{:.1f},{:.1f} ", x, tip_x, tip_y);
    tips += fmt::format("{:.1f},{:.1f} ", tip_x, tip_y);
    places += fmt::format("{}{:.1f}", separator, x);
    angles += fmt::format("{}{:.1f}", separator, at.angle * 180 / np::pi);
  }
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left:.0f} {top} {width:.0f} {height}">
<title>A cart swings its pole up</title>
<rect x="{left:.0f}" y="{top}" width="100%" height="100%" fill="white"/>
<path d="M{left:.0f},0 h{width:.0f} {poles}" stroke="silver" stroke-width="0.5"/>
<polyline points="{tips}" fill="none" stroke="orangered" stroke-width="0.8"/>
<g fill="steelblue">
<animateTransform attributeName="transform" type="translate" values="{places}" dur="{seconds:.2f}s" repeatCount="indefinite"/>
<rect x="-12" y="-5" width="24" height="10" rx="2"/>
<g>
<animateTransform attributeName="transform" type="rotate" values="{angles}" dur="{seconds:.2f}s" repeatCount="indefinite"/>
<path d="M0,0 v-{length}" stroke="black" stroke-width="1.5"/>
<circle cy="-{length}" r="4"/>
</g>
</g>
</svg>
)",
                     fmt::arg("left", -reach), fmt::arg("top", -length - 10), fmt::arg("width", 2 * reach),
                     fmt::arg("height", 2 * length + 20), fmt::arg("length", length), fmt::arg("seconds", seconds),
                     fmt::arg("poles", poles), fmt::arg("tips", tips), fmt::arg("places", places),
                     fmt::arg("angles", angles));
}

}  // namespace mpc
