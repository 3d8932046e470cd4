/** WCAG's relative luminance at which black and white text have the same contrast. */
const EVEN_LUMINANCE = 0.179;

function luminanceOf(color: string): number {
  return [0.2126, 0.7152, 0.0722].reduce((sum, weight, channel) => {
    const value = Number.parseInt(color.slice(1 + 2 * channel, 3 + 2 * channel), 16) / 255;
    return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  }, 0);
}

/** Buttons take `color` (#rrggbb) as it is. Links keep its hue, at a lightness that reads well in either scheme. */
export function brandStyle(color: string): string {
  const withLightness = (light: string, dark: string, chroma = "c"): string =>
    `light-dark(oklch(from ${color} ${light} ${chroma} h),oklch(from ${color} ${dark} ${chroma} h))`;
  return (
    `html:root{--solid:${color};--on-solid:${luminanceOf(color) > EVEN_LUMINANCE ? "#000" : "#fff"};` +
    `--accent:${withLightness("min(l,0.48)", "max(l,0.78)")};--accent-wash:${withLightness("0.965", "0.27", "min(c,0.02)")};` +
    `--plot-accent:${color}}html .button.primary:hover{background:${color};filter:brightness(1.08)}`
  );
}
