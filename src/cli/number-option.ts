import { InvalidArgumentError } from "commander";

type Parser = (text: string) => number;

function within(pattern: RegExp, kind: string, min: number, max: number): Parser {
  return (text) => {
    const value = Number(text);
    if (pattern.test(text) && value >= min && value <= max) return value;
    throw new InvalidArgumentError(`It must be ${kind} from ${min} to ${max}.`);
  };
}

export const wholeNumber = (min: number, max: number): Parser => within(/^\d+$/, "a whole number", min, max);

export const seconds = (min: number, max: number): Parser => within(/^\d*\.?\d+$/, "a number of seconds", min, max);
