/** A form's field as it was drawn. Fields note themselves here, so that the form can name them and tell what changed. */
export type Control = {
  label: string;
  /** What the browser sends if the field is not touched. Unset for a secret. */
  value?: string;
  /** The value as a person reads it. */
  reads: string;
  /** Fields of one group make sense only together, so edits by two people are never mixed in it. */
  group?: string;
  /** How many of the API's units make one of the field's. */
  scale?: number;
};

/** By name, which is the API's name for the same value. */
export type Controls = Map<string, Control>;
